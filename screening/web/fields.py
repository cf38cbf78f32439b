"""Limits on what a request may hold, so that nothing reaches the database that it would choke on."""

from typing import Annotated

from pydantic import Field

Id = Annotated[int, Field(ge=1, lt=2**63)]
Line = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]
