"""The programme's figures, and the estimates of what the service misses."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from screening.programme import accuracy, figures
from screening.programme.accuracy import Accuracy
from screening.programme.figures import Breakdown, Figures, Group, Grouping
from screening.web.auth.current_user import Reader
from screening.web.programme import cameras
from screening.web.programme.scope import BrokenDown, Scope
from screening.web.rendering import render

router = APIRouter(prefix="/programme")
api = APIRouter(prefix="/api")


class Programme(BaseModel):
    total: Figures
    by: dict[Grouping, list[Group]]
    complete: bool = Field(description="False while studies from before an upgrade are still being counted.")


class GroupAccuracy(BaseModel):
    group: dict[str, str]
    accuracy: Accuracy


class Accuracies(BaseModel):
    total: Accuracy
    groups: list[GroupAccuracy]
    complete: bool = Field(description="False while studies from before an upgrade are still being counted.")


@router.get("")
def programme_page(current_user: Reader, scope: Annotated[BrokenDown, Query()]) -> Response:
    known = {(each.site, each.name): each for each in cameras.list_cameras(current_user)}
    found = _figures(current_user, scope, scope.by)
    return render(current_user.request, "programme.html", scope=scope, found=found, cameras=known)


@router.get("/accuracy")
def accuracy_page(current_user: Reader, scope: Annotated[BrokenDown, Query()]) -> Response:
    found = estimate_sensitivity_and_specificity(current_user, scope)
    return render(current_user.request, "accuracy.html", scope=scope, found=found, limits=accuracy)


@api.get("/programme")
def get_the_programmes_figures(current_user: Reader, scope: Annotated[Scope, Query()]) -> Programme:
    """Gives each of the programme's shares and means, with its count and its 95% interval.

    They are given in all, and by month, site, camera, reader, age band, sex and ethnic group.
    """
    return _figures(current_user, scope, *get_args(Breakdown))


@api.get("/programme/accuracy")
def estimate_sensitivity_and_specificity(current_user: Reader, scope: Annotated[BrokenDown, Query()]) -> Accuracies:
    """Gives estimates by patient, weighted for the sampling and with 95% intervals, or null if cases are too few."""
    with current_user.read() as session:
        total, groups = accuracy.accuracy(session, scope.by, scope.conditions)
        names = figures.columns_of(scope.by)
        listed = [GroupAccuracy(group=dict(zip(names, key, strict=True)), accuracy=groups[key]) for key in groups]
        return Accuracies(total=total, groups=listed, complete=not figures.uncounted(session))


def _figures(current_user: Reader, scope: Scope, *breakdowns: Breakdown) -> Programme:
    with current_user.read() as session:
        found = [figures.figures(session, by, scope.conditions, bool(scope.reader)) for by in breakdowns]
        groups = {grouping: groups for _, each in found for grouping, groups in each.items()}
        return Programme(total=found[0][0], by=groups, complete=not figures.uncounted(session))
