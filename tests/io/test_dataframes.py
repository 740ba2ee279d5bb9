import topotrace as tt
from topotrace.io.tables import write_table


def test_a_written_table_keeps_its_names_as_text_and_its_numbers_as_numbers(tmp_path):
    rows = [
        {"image": "7", "mouse": "007", "genotype": "+/+", "id": 1, "area": 0.1, "ring": True},
        {"image": "8", "mouse": "12", "genotype": "NA", "id": 2, "area": 1 / 3, "ring": False},
    ]
    rows[0]["g_ratio"] = 0.5
    write_table(tmp_path / "a.csv", list(rows[0]), rows)
    for table in (tt.to_dataframe(tmp_path / "a.csv"), tt.to_dataframe(rows)):
        assert table.pop("g_ratio").isna().tolist() == [False, True]
        assert table.to_dict("records") == [{key: row[key] for key in rows[1]} for row in rows]
        assert table["id"].dtype.kind == "i"
