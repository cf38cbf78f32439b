from dataclasses import replace
from datetime import timedelta
from io import BytesIO

import highdicom as hd
import numpy as np
import pytest
from pydicom import dcmread

from screening.reports.build import build_reports
from screening.reports.pictures import CUP_COLOUR, DISC_COLOUR
from screening.settings import ResultKind
from tests.support.dicom import photograph, sample_pixels
from tests.support.reports import NOW, conformance_errors, photograph_result, result_of, study_result


def segmentations(result, **options):
    return build_reports(result, [ResultKind.SEG], **options)


@pytest.mark.parametrize(("width", "height"), [(320, 240), (301, 243), (255, 257)])
def test_the_frames_are_the_outlines_at_the_sources_size(width, height):
    source = photograph_result(photograph(sample_pixels(320)[:height, :width].copy()))
    (report,) = segmentations(result_of([source]))
    seg = hd.seg.segread(BytesIO(report.content))
    mask = source.assessment.nerve_head.mask(width, height)
    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == ["Optic disc", "Optic cup"]
    assert np.array_equal(seg.pixel_array, [mask > 0, mask == 255])
    assert seg.pixel_array[1].any()
    assert conformance_errors(report.content) == []


def test_the_segments_have_the_colours_of_the_pictures():
    seg = dcmread(BytesIO(segmentations(study_result(["low"]))[0].content))
    wanted = [list(hd.color.CIELabColor.from_rgb(*colour).value) for colour in (DISC_COLOUR, CUP_COLOUR)]
    assert [segment.RecommendedDisplayCIELabValue for segment in seg.SegmentSequence] == wanted


def test_a_disc_without_a_cup_has_an_empty_second_frame():
    (report,) = segmentations(result_of([photograph_result(photograph(sample_pixels(240)), cdr=0)]))
    disc, cup = dcmread(BytesIO(report.content)).pixel_array
    assert disc.any()
    assert not cup.any()


def test_each_refers_to_its_own_photograph():
    result = study_result()
    for source, report in zip(result.photographs, segmentations(result), strict=True):
        seg = hd.seg.segread(BytesIO(report.content))
        assert [uids[2] for uids in seg.get_source_image_uids()] == [source.uid] == [report.photograph_uid]
        assert {each.value for each in seg.iterall() if each.keyword == "ReferencedSOPClassUID"} == {source.class_uid}


@pytest.mark.parametrize(("given", "written"), [([0.04, 0.05], [0.04, 0.05]), ([0, 0], [1, 1]), (None, [1, 1])])
def test_without_a_scale_it_counts_in_pixels_and_says_so(given, written):
    source = photograph_result(photograph(sample_pixels(240), PixelSpacing=given))
    (report,) = segmentations(result_of([source]))
    seg = hd.seg.segread(BytesIO(report.content))
    assert [each.value for each in seg.iterall() if each.keyword == "PixelSpacing"] == [written]
    assert ("no scale" in seg.get("ImageComments", "")) == (written != given)
    disc = seg.get_pixels_by_source_instance([source.uid])[0, ..., 0]
    assert np.array_equal(disc, source.assessment.nerve_head.mask(240, 240) > 0)
    assert conformance_errors(report.content) == []


def test_its_series_is_dated_by_the_studys_first_revision():
    later = replace(study_result(["low"], TimezoneOffsetFromUTC="+0000"), first_created_at=NOW - timedelta(days=1))
    seg = dcmread(BytesIO(segmentations(later)[0].content))
    assert (seg.SeriesDate, seg.SeriesTime, seg.ContentDate) == ("20260309", "094500", "20260310")


def test_one_that_is_stored_is_not_built_again():
    result = study_result()
    right, left = segmentations(result)
    again = segmentations(result, stored={right.uid: b"as stored"}.get)
    assert [(each.uid, each.content) for each in again] == [(right.uid, b"as stored"), (left.uid, left.content)]


def test_a_corrected_outline_makes_a_new_seg_that_says_so():
    first = study_result()
    right, left = first.photographs
    corrected = replace(right, assessment=replace(right.assessment, corrected=True))
    before, after = segmentations(first), segmentations(result_of([corrected, left], revision=2))
    assert (before[0].uid != after[0].uid, before[1].uid == after[1].uid) == (True, True)
    seg = dcmread(BytesIO(after[0].content))
    assert seg.SegmentSequence[0].SegmentAlgorithmType == "SEMIAUTOMATIC"
    assert seg.ContentDescription == "Corrected in revision 2"
    assert seg.SeriesInstanceUID == dcmread(BytesIO(before[0].content)).SeriesInstanceUID


def test_deflating_changes_only_the_size():
    result = study_result(["low"])
    (small,), (plain,) = segmentations(result), segmentations(result, deflate=False)
    assert len(small.content) < len(plain.content) / 10
    assert dcmread(BytesIO(small.content)).PixelData == dcmread(BytesIO(plain.content)).PixelData


def test_it_claims_no_direction_or_place_in_the_patient():
    seg = dcmread(BytesIO(segmentations(study_result(["low"], PixelSpacing=None))[0].content))
    assert not seg.PatientOrientation
    assert not {"FrameOfReferenceUID", "ImagePositionPatient"} & {each.keyword for each in seg.iterall()}
