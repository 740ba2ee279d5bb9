import ij.gui.*;
import ij.io.*;
import java.awt.Point;
import java.io.*;
import java.util.zip.*;

/** Prints the name, position and pixels of each ROI in a zip, as ImageJ sees them. */
public class Fill {
    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 1) writeAwkwardRois(arguments[0]);
        try (ZipInputStream zip = new ZipInputStream(new FileInputStream(arguments[0]))) {
            for (ZipEntry entry; (entry = zip.getNextEntry()) != null; ) {
                Roi roi = new RoiDecoder(zip.readAllBytes(), entry.getName()).getRoi();
                StringBuilder line = new StringBuilder(roi.getName() + "|" + roi.getPosition() + "|");
                for (Point point : roi.getContainedPoints()) line.append(point.y + " " + point.x + " ");
                System.out.println(line);
            }
        }
    }

    static void writeAwkwardRois(String path) throws Exception {
        PolygonRoi spline = new PolygonRoi(new int[] {10, 60, 70, 20}, new int[] {10, 20, 70, 50}, 4, Roi.POLYGON);
        spline.fitSpline();
        Roi[] rois = {
            spline,
            new Roi(5.4, 6.6, 30.3, 20.2),
            new OvalRoi(5.4, 6.6, 30.3, 20.2),
            new Roi(5, 6, 60, 40, 25),
            new RotatedRectRoi(20, 20, 60, 50, 18),
            new ShapeRoi(new java.awt.geom.Ellipse2D.Double(8, 9, 50, 40)),
            new ShapeRoi(new OvalRoi(5, 5, 60, 60)).not(new ShapeRoi(new Roi(20, 20, 15, 15))),
        };
        try (ZipOutputStream zip = new ZipOutputStream(new FileOutputStream(path))) {
            for (int i = 0; i < rois.length; i++) {
                zip.putNextEntry(new ZipEntry(i + ".roi"));
                zip.write(RoiEncoder.saveAsByteArray(rois[i]));
            }
        }
    }
}
