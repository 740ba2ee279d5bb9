import ij.*;
import ij.gui.*;
import ij.io.*;
import ij.measure.Calibration;
import ij.process.ImageProcessor;
import java.io.*;
import java.util.*;
import java.util.zip.*;

/** Measures ROIs on a label image, moves the last to another plane, adds one, and saves them. */
public class Hyperstack {
    public static void main(String[] arguments) throws Exception {
        ImagePlus image = new Opener().openImage(arguments[0]);
        Calibration size = image.getCalibration();
        System.out.printf("c=%s z=%s t=%s%n", image.getNChannels(), image.getNSlices(), image.getNFrames());
        String steps = size.pixelWidth + " " + size.getXUnit() + " " + size.pixelHeight + " " + size.getYUnit()
            + " " + size.pixelDepth + " " + size.getZUnit() + " " + size.frameInterval + " " + size.getTimeUnit();
        System.out.println(steps.replace("\u00b5m", "micron"));
        List<Roi> rois = new ArrayList<>();
        try (ZipInputStream zip = new ZipInputStream(new FileInputStream(arguments[1]))) {
            for (ZipEntry entry; (entry = zip.getNextEntry()) != null; ) {
                Roi roi = new RoiDecoder(zip.readAllBytes(), entry.getName()).getRoi();
                int z = roi.getZPosition(), t = roi.getTPosition();
                ImageProcessor plane = image.getStack().getProcessor(image.getStackIndex(1, z, t));
                plane.setRoi(roi);
                System.out.printf("z=%s t=%s mean=%s%n", z, t, Math.round(plane.getStats().mean));
                rois.add(roi);
            }
        }
        rois.get(rois.size() - 1).setPosition(2, 5, 1);
        rois.add(new Roi(140000, 62000, 70000, 20));
        try (ZipOutputStream zip = new ZipOutputStream(new FileOutputStream(arguments[2]))) {
            for (int i = 0; i < rois.size(); i++) {
                zip.putNextEntry(new ZipEntry(i + ".roi"));
                zip.write(RoiEncoder.saveAsByteArray(rois.get(i)));
            }
        }
    }
}
