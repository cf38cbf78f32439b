"""Finding the row that a request names by its number."""

from typing import TypeVar

from fastapi import HTTPException
from sqlalchemy.orm import Session

from screening.store.columns import Table
from screening.store.order_tables import Order
from screening.store.patient_tables import Camera, Patient
from screening.store.programme_tables import SecondReading
from screening.store.tables import FollowUp, Photograph, Study

Row = TypeVar("Row", bound=Table)
NOUNS: dict[type[Table], str] = {
    Study: "study",
    Photograph: "photograph",
    FollowUp: "follow-up",
    Patient: "patient record",
    SecondReading: "second reading",
    Camera: "camera",
    Order: "order",
}


def find(session: Session, table: type[Row], number: int) -> Row:
    if row := session.get(table, number):
        return row
    raise not_found(table, number)


def not_found(table: type[Table], number: object) -> HTTPException:
    return HTTPException(404, f"There is no {NOUNS[table]} {number}.")
