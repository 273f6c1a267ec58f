import logging

import numpy as np
import pytest

from sortline.core.errors import SortlineError
from sortline_training.conformal import build_regression_data, calibrate_interval
from sortline_training.datasets.composition import read_composition_dataset
from sortline_training.datasets.cotton import read_cotton_dataset
from sortline_training.datasets.dataset import ReadOptions
from sortline_training.datasets.splits import add_validation_split
from sortline_training.simulators import meter, rig
from tests.regressors import HEADER, READING, ROW, create_workbook


@pytest.fixture
def read_rows(tmp_path):
    def read_rows(rows, header="regain_pct", **options):
        (path := tmp_path / "gin.csv").write_text("\n".join([f"{HEADER},{header}", *rows]), "utf-8")
        return read_cotton_dataset(path, ReadOptions(**options))

    return read_rows


def build_bale_rows(count, rows_per_bale):
    return [
        f"{20 + row},{40 + bale},1e8,fine,hand,{6 + bale / 10},B{bale}"
        for bale in range(count)
        for row in range(rows_per_bale)
    ]


def test_invalid_rows_are_reported_by_row_number(read_rows):
    rows = [f"{ROW},7.5", "", f"{ROW},", "20,0.65,-3,pima,hand,7.5", f"{ROW},8"]
    with pytest.raises(SortlineError) as exception_info:
        read_rows(rows)
    _, row_4_error, row_5_error, _ = str(exception_info.value).splitlines()
    assert row_4_error.endswith("gin.csv, row 4: regain_pct is missing.")
    assert all(
        word in row_5_error for word in ("row 5", "humidity_pct", "resistance_ohm", "'pima'")
    )
    assert [sample.target_value for sample in read_rows(rows, skip_bad=True).train] == [7.5, 8]


def test_row_digest_is_independent_of_language_and_file_format(read_rows, tmp_path):
    rows = [
        ["温度", "湿度", "电阻值", "品种", "采摘方式", "回潮率(%)"],
        [20.5, 65, 25e7, "细绒棉", 0, 7.5],
    ]
    (path := tmp_path / "gin.xlsx").write_bytes(create_workbook(rows))
    dataset = read_cotton_dataset(path, ReadOptions())
    assert dataset.digest == read_rows([f"{ROW},7.50"]).digest and not dataset.simulated


def test_target_option_selects_column_and_moisture_is_not_regain(read_rows):
    with pytest.raises(SortlineError, match="no column for regain_pct"):
        read_rows([f"{ROW},7"], "含水率")
    (sample,) = read_rows([f"{ROW},7,120"], "含水率,loss", target="含水率").train
    assert (sample.target.name, sample.target_value) == ("moisture_pct", 7)
    assert read_rows([f"{ROW},7,120"], "含水率,loss", target="loss").train[0].target_value == 120
    with pytest.raises(SortlineError, match="is an input"):
        read_rows([f"{ROW},7"], target="湿度")


def test_group_stays_in_one_split_and_one_fold(read_rows):
    dataset = add_validation_split(
        read_rows(build_bale_rows(20, 4), "regain_pct,Bale", group="bale")
    )
    assert not {sample.target_value for sample in dataset.train} & {
        sample.target_value for sample in dataset.val
    }
    regression_data = build_regression_data(dataset.train, seed=0)
    assert all(
        len(set(regression_data.folds[regression_data.targets == target])) == 1
        for target in regression_data.targets
    )
    with pytest.raises(SortlineError, match="no column for truck"):
        read_rows(build_bale_rows(20, 4), "regain_pct,bale", group="truck")


@pytest.mark.parametrize(
    "rows", [build_bale_rows(19, 1), build_bale_rows(4, 15), build_bale_rows(6, 1) * 10]
)
def test_regression_data_rejects_table_with_too_few_rows_or_groups(read_rows, rows):
    with pytest.raises(SortlineError, match="too small for a 90% interval"):
        build_regression_data(read_rows(rows, "regain_pct,bale", group="bale").train, seed=0)


def test_interval_is_conformal_and_outlier_does_not_widen_range(read_rows, caplog):
    outlier_row = "20,99,250,long,hand,60,B"
    regression_data = build_regression_data(
        read_rows([*build_bale_rows(38, 1), outlier_row], "regain_pct,bale").train, seed=0
    )
    residuals = np.empty(39)
    residuals[regression_data.targets.argsort()] = [*np.arange(1, 39) / 100, 50]
    with caplog.at_level(logging.WARNING):
        spec = calibrate_interval(regression_data, regression_data.targets - residuals)
    assert spec.half_width == pytest.approx(0.36)  # the 36th of 39, since 0.9 × 40 = 36
    assert spec.fields[1].range == pytest.approx((38.15, 78.85), abs=0.06)
    assert [choice.name for choice in spec.fields[3].choices] == ["fine"]
    assert "row 40: regain_pct is 60" in caplog.text


def test_meter_simulator_matches_published_values(tmp_path):
    meter.write_dataset(tmp_path / "meter", 2000, 0, None)
    dataset = read_cotton_dataset(tmp_path / "meter", ReadOptions())
    regression_data = build_regression_data(dataset.train, seed=0)
    temperature, humidity, ohms = regression_data.features.T[:3]
    assert dataset.simulated
    assert (
        7
        < regression_data.targets[(abs(humidity - 65) < 3) & (abs(temperature - 20) < 5)].mean()
        < 8
    )
    assert -1 / np.polyfit(humidity, np.log10(ohms), 1)[0] == pytest.approx(13, abs=1)


def test_rig_simulator_images_match_tabulated_means(tmp_path):
    for name in "rig", "means.csv":
        rig.write_dataset(tmp_path / name, 20, 3, None)
    images, means = (
        read_composition_dataset(tmp_path / name, ReadOptions()) for name in ("rig", "means.csv")
    )
    assert images.simulated and means.simulated
    image_features, mean_features = (
        np.sort(build_regression_data(dataset.train, 0).features, 0) for dataset in (images, means)
    )
    assert (
        image_features == pytest.approx(mean_features, abs=0.006)
        and mean_features[:, 0].max() < 520
    )

    (tmp_path / "rig/photos/0002-nm570.png").write_bytes(b"")
    with pytest.raises(SortlineError, match=r"row 3: nm570 has an invalid image.*empty"):
        read_composition_dataset(tmp_path / "rig", ReadOptions())


def test_rig_simulator_uses_measured_spectra(data, tmp_path):
    for name, spectra in ("measured.csv", data / "spectra"), ("synthetic.csv", None):
        rig.write_dataset(tmp_path / name, 3, 0, spectra)
    assert (tmp_path / "measured.csv").read_text() != (tmp_path / "synthetic.csv").read_text()


def test_reader_rejects_percent_target_stored_as_fraction(tmp_path):
    (file := tmp_path / "day.xlsx").write_bytes(
        create_workbook([[*READING, "回潮率"], [*READING.values(), 0.075]])
    )
    with pytest.raises(SortlineError, match="multiply the column by 100"):
        read_cotton_dataset(file, ReadOptions())
