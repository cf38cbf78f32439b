"""Types for a request's fields. Their limits keep out any value that the database would refuse."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

Id = Annotated[int, Field(ge=1, lt=2**63)]
Line = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]


class FormModel(BaseModel):
    """The fields of a form or a query. A field that is left empty counts as missing."""

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_fields(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {name: value for name, value in values.items() if not isinstance(value, str) or value.strip()}
