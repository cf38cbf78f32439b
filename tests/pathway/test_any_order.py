"""Whatever arrives, fails, is corrected, merged, signed or withdrawn, in whatever order, the record holds together."""

import copy
import itertools
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import hl7
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from sqlalchemy import select

from screening.demo.pacs import StandInPacs
from screening.dicom.header import Demographics
from screening.dicom.instance import read_instance
from screening.errors import ScreeningError, UnavailableError
from screening.operations.retry import rerun
from screening.pathway.circumstances import circumstances_of_each
from screening.pathway.loading import load
from screening.pathway.planning import plan, policy_of
from screening.patients import correcting, erasure, withdrawal
from screening.patients.identity import one_sitting
from screening.settings import Destination, Settings
from screening.store import jobs
from screening.store.overview import read_overview
from screening.store.patient_tables import Patient
from screening.store.tables import FollowUp, Photograph, Review, Study
from screening.store.terms import today
from tests.support.assessments import assess_as
from tests.support.care import ANN, BEN, arrange, decide, standing
from tests.support.dicom import as_jpeg, encode, sample_pixels
from tests.support.peers import mllp_receiver
from tests.support.service import Clinic

PEOPLE = [ANN, BEN, BEN | {"PatientID": "2"}, ANN | {"PatientID": ""}]
CORRECTIONS = [{"AccessionNumber": "ACC-2"}, {"PatientName": "Abarra^Ann"}, {"PatientBirthDate": "19600103"}, {}]
any_one = st.integers(0, 99)
notes = (f"Note {number}." for number in itertools.count())


class Day(RuleBasedStateMachine):
    """Each rule is one thing that may happen next. A refusal is an answer too, so rules let it pass."""

    def __init__(self, database_url):
        super().__init__()
        self.folder, self.pacs, self.receiver = tempfile.TemporaryDirectory(), StandInPacs(), mllp_receiver()
        self.pacs.__enter__()
        self.health_record = self.receiver.__enter__()
        destinations = (Destination(name="pacs", url=self.pacs.url, objects=("seg", "sr")),)
        chosen = {"destinations": destinations, "hl7": self.health_record.url, "max_attempts": 99}
        self.clinic = Clinic(Settings(data_dir=Path(self.folder.name), database_url=database_url, **chosen))
        self.sent, self.acknowledged, self.erased = [], [], set()

    # What arrives

    @initialize(who=st.sampled_from(PEOPLE), grade=st.sampled_from(["low", "high"]))
    def first_visit(self, who, grade):
        self.visit(who, 0, "RL", grade)

    @rule(
        who=st.sampled_from(PEOPLE),
        study=st.integers(0, 2),
        eyes=st.sampled_from(["RL", "L"]),
        grade=st.sampled_from(["low", "high", "ungradable"]),
    )
    def visit(self, who, study, eyes, grade):
        for eye in eyes:
            labels = {"StudyInstanceUID": f"1.{study}", "SOPInstanceUID": f"2.{len(self.sent)}", "ImageLaterality": eye}
            self.send(as_jpeg(sample_pixels(128, eye), StudyDate=f"202{study}0101", **who | labels))
        self.work(grade, ["analyse", "report"])

    @rule(which=any_one, change=st.sampled_from(CORRECTIONS + PEOPLE), accepted=st.booleans())
    def send_again(self, which, change, accepted):
        dataset = copy.deepcopy(self.sent[which % len(self.sent)])
        dataset.update(change)
        receipt = self.send(dataset)
        if accepted:
            self.act(withdrawal.accept, receipt.photograph_id)

    # What the machinery does

    @rule(grade=st.sampled_from(["low", "high", "ungradable"]), steps=st.permutations(["analyse", "report", "deliver"]))
    def work(self, grade, steps):
        self.clinic.assess = assess_as(grade)
        for step in steps:
            self.clinic.pass_time(seconds=100)
            self.clinic.run(step)

    @rule(fault=st.sampled_from(["networks", "pacs", "analyse", "report", "deliver.pacs"]))
    def fail(self, fault):
        def away(_):
            raise UnavailableError("Triton is away.")

        if fault == "networks":
            self.clinic.assess = away
            self.clinic.run("analyse")
        elif fault == "pacs":
            self.pacs.status = 0 if self.pacs.status else 0xA700
        else:
            jobs.claim(self.clinic.store, fault)

    # What people do

    @rule(
        which=any_one,
        grade=st.sampled_from([None, None, "high", "suspect", "ungradable", "low"]),
        action=st.sampled_from([None, None, "refer", "rescreen"]),
        eyes=st.sampled_from([None, None, "L", "both"]),
        booked=st.booleans(),
    )
    def sign(self, which, grade, action, eyes, booked):
        for study_id in self.pick(Study.id, which, Study.grade.is_not(None)):
            with suppress(ScreeningError):
                decide(self.clinic, study_id, grade=grade, action=action, eyes=eyes, note=next(notes))
                if booked and (follow_up_id := self.clinic.study(study_id).follow_up_id):
                    arrange(self.clinic, follow_up_id)

    @rule(which=any_one, booked=st.booleans(), outcome=st.sampled_from([None, "glaucoma", "did-not-attend"]))
    def arrange(self, which, booked, outcome):
        for follow_up_id in self.pick(FollowUp.id, which):
            with suppress(ScreeningError):
                arrange(self.clinic, follow_up_id, booked, outcome)

    @rule(which=any_one)
    def withdraw(self, which):
        for photograph_id in self.pick(Photograph.id, which):
            self.act(withdrawal.withdraw, photograph_id)

    @rule(which=any_one, keep_both=st.booleans())
    def accept(self, which, keep_both):
        for photograph_id in self.pick(Photograph.id, which, Photograph.state == "held"):
            self.act(withdrawal.accept, photograph_id, keep_both)

    @rule(
        which=any_one,
        other=any_one,
        change=st.sampled_from(["merge", "merge", "unmerge", "keep apart", "correct", "erase"]),
    )
    def change_a_record(self, which, other, change):
        for first, second in zip(self.pick(Patient.id, which), self.pick(Patient.id, other), strict=True):
            if change == "merge":
                self.act(correcting.merge, first, second)
            elif change == "unmerge":
                self.act(
                    correcting.unmerge, *self.pick(Patient.id, which, Patient.merged_into_id.is_not(None)) or [first]
                )
            elif change == "keep apart":
                self.act(correcting.keep_apart, first, second)
            elif change == "correct":
                self.act(correcting.correct, first, Demographics(f"C{first}", "", "Corrected^Name"))
            elif other < 30:
                studies = self.pick(Study.id, None, Study.person_id == first)
                emptied = set(self.pick(Study.id, None, Study.state == "withdrawn"))
                if self.act(erasure.erase, first):
                    self.erased.update(studies, emptied - set(self.pick(Study.id, None)))

    @rule(which=any_one)
    def rerun(self, which):
        for study_id in self.pick(Study.id, which):
            rerun(self.clinic.store, study_id, "administrator")

    # What must hold at every moment

    @invariant()
    def no_result_or_history_crosses_patients(self):
        with self.clinic.store.read() as session:
            for study in session.scalars(select(Study)):
                assert study.filed_under.survivor is study.patient
                assert {each.photograph.study for r in study.revisions for each in r.findings} <= {study}
                if not study.patient_id.startswith("C"):
                    sent = [each.sent_as for each in study.photographs if each.counts]
                    assert all(one_sitting(each, study.demographics) for each in sent)
                if study.patient.only_eye_review_id:
                    assert session.get_one(Review, study.patient.only_eye_review_id).study.patient is study.patient
            for patient in session.scalars(select(Patient).where(~Patient.patient_id.startswith("C"))):
                filed = session.scalars(select(Study).filter_by(filed_under=patient).where(Study.state != "withdrawn"))
                assert len({(study.patient_id, study.sex) for study in filed}) <= 1

    @invariant()
    def the_rows_follow_the_plan(self):
        with self.clinic.store.read() as session:
            for patient in session.scalars(select(Patient)):
                loaded = load(session, patient)
                planned = plan(loaded.history, policy_of(self.clinic.settings), today())
                live = [each for each in loaded.follow_ups.values() if each.state in ("open", "booked")]
                step = planned.next_step
                assert patient.status is planned.status
                assert [(each.id, each.action, each.urgency, each.due_on, each.state) for each in live] == (
                    [(step.continues.id, step.step.action, step.step.urgency, step.due_on, step.state)] if step else []
                )
                assert {each.id: (each.state, each.ending) for each in loaded.follow_ups.values() if each.ending} == (
                    planned.ended
                )
                known = circumstances_of_each(loaded.history)
                for study in loaded.studies.values():
                    review = study.signed_revision and study.signed_revision.review
                    assert study.place is not None or study.state != "unread"
                    assert study.due_at or not study.screened or study.circumstances == known[study.id]
                    if review and review.action == "refer":
                        referral = loaded.follow_ups[study.follow_up_id]
                        assert referral in live or referral.outcome.seen

    @invariant()
    def every_acknowledged_instance_is_accounted_for(self):
        with self.clinic.store.read() as session:
            for receipt, instance in self.acknowledged:
                row = session.get(Photograph, receipt.photograph_id)
                assert (row is None) == (receipt.study_id in self.erased)
                assert row is None or (row.uid, row.fingerprint) == (
                    instance.header.sop_instance_uid,
                    instance.fingerprint,
                )
                let_go = row is None or row.state == "duplicate" or (self.erased and row.state == "withdrawn")
                assert let_go or self.clinic.store.files.read(row.file)

    # What must hold once everything that is owed has been done

    def teardown(self):
        try:
            self.pacs.status, self.clinic.assess = 0, assess_as("low")
            for _ in range(3):
                self.clinic.drain()
            assert not any(lane.waiting or lane.set_aside for lane in read_overview(self.clinic.settings).lanes)
            self.the_rows_follow_the_plan()
            with self.clinic.store.read() as session:
                for study in session.scalars(select(Study)):
                    self.check_the_result(session, study)
                    self.check_the_destinations(study)
        finally:
            self.clinic.store.close()
            self.pacs.__exit__(None, None, None)
            self.receiver.__exit__(None, None, None)
            self.folder.cleanup()

    def check_the_result(self, session, study):
        counted = [photograph for photograph in study.photographs if photograph.counts]
        assert [revision.number for revision in study.revisions] == list(range(1, study.revision + 1))
        if not counted:
            assert (study.state in ("held", "withdrawn"), study.grade) == (True, None)
            return
        newest = study.revisions[-1]
        assert [each.photograph for each in newest.findings] == counted
        assert newest.review or newest.findings == [photograph.finding for photograph in counted]
        assert study.state == ("signed" if newest.review else "unread")
        assert study.signed_grade not in ("high", "suspect") or study.grade.rank <= study.signed_grade.rank
        if study.grade == "low":
            held = select(Photograph).join(Study).where(Photograph.state == "held", Study.uid == study.uid)
            assert not session.scalars(held).all()
            assert {each.eye for each in counted} == {"R", "L"} or study.patient.only_eye_review_id

    def check_the_destinations(self, study):
        made = {result.uid: result for revision in study.revisions for result in revision.results}
        shown = [each for each in standing(self.pacs) if each.SOPInstanceUID in made]
        told = [each for each in map(hl7.parse, self.health_record.messages) if each["MSH.F10"] in made]
        if study.grade is None:
            assert not shown
            assert not told or "withdrawn" in str(told[-1])
            return
        demographics = {(each.PatientID, str(each.PatientName), each.AccessionNumber) for each in shown}
        assert demographics == {(study.patient_id, study.patient_name, study.accession_number)}
        reports = [each for each in shown if each.Modality == "SR"]
        assert int(reports[-1].InstanceNumber) == study.revision
        assert (reports[-1].VerificationFlag == "VERIFIED") == (study.state == "signed")
        assert not {each.number for each in study.revisions if each.withdrawn} & {
            int(r.InstanceNumber) for r in reports
        }
        outlined = {each.SourceImageSequence[0].ReferencedSOPInstanceUID for each in shown if each.Modality == "SEG"}
        counted = [photograph for photograph in study.photographs if photograph.counts]
        assert {each.uid for each in counted if each.finding.grade.graded} <= outlined
        assert outlined <= {each.uid for each in counted if not each.finding.assessment.rejected}
        referred = (study.grade, study.state, study.action) == ("low", "signed", "refer")
        heading = "Refer, for another finding" if referred else study.grade.label
        assert re.search(rf"\|{heading}[:. ]", str(told[-1]))
        assert (told[-1]["PID.F3"], told[-1]["OBR.F18"]) == (study.patient_id, study.accession_number)

    def send(self, dataset):
        self.sent.append(dataset)
        (receipt,) = self.clinic.send(dataset)
        self.acknowledged.append((receipt, read_instance(encode(dataset))))
        return receipt

    def act(self, change, *arguments):
        with suppress(ScreeningError):
            return self.clinic.act(change, *arguments)

    def pick(self, column, which, *conditions):
        """One of the ids that meet the conditions, in a list that is empty if none does. With no `which`, all."""
        with self.clinic.store.read() as session:
            found = session.scalars(select(column).where(*conditions).order_by(column)).all()
        return found if which is None or not found else [found[which % len(found)]]


@pytest.mark.parametrize(("database", "days"), [("sqlite", 10), ("postgresql", 4)])
def test_the_record_holds_together_and_each_destination_ends_up_agreeing_with_it(request, database, days):
    server = request.getfixturevalue("postgresql") if database == "postgresql" else None
    seeded = settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=days * int(os.environ.get("LONGER", 1)),
        stateful_step_count=30,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Day(server and server.create_database(migrated=True)), settings=seeded)
