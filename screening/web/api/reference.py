"""The API's reference page with its examples, and the check that a request has only the documented parameters."""

import json
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from screening.web.rendering import render

router = APIRouter()
Schema = dict[str, Any]

_PROBLEM = {
    "application/json": {
        "schema": {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]},
        "example": {"detail": "There is no study 412."},
    }
}
ERRORS: dict[int | str, dict[str, Any]] = {
    413: {"description": "The body is too large", "content": {"text/plain": {}}},
    "4XX": {"description": "Refused, for the reason given", "content": _PROBLEM},
    "5XX": {"description": "The service is at fault, or its database is away", "content": _PROBLEM},
}
# What an example gives a field of this name. Any other takes a value of its type.
BY_NAME = {
    "patient_name": "Sample^Patient",
    "patient_id": "0012345",
    "issuer": "CLINIC",
    "sex": "F",
    "birth_date": "1958-04-17",
    "accession_number": "A-2041",
    "uid": "2.25.1234",
    "camera": "Camera 1",
    "site": "main",
    "grade": "high",
    "action": "refer",
    "note": "Inferior notch in the right eye.",
    "reason": "Taken of another patient.",
    "right_cdr": 0.82,
    "left_cdr": 0.38,
    "user": "jdoe",
    "other": 2,
    "booked": True,
    "follow_ups": [1],
}
BY_TYPE = {"date": "2026-03-10", "date-time": "2026-03-10T09:30:00Z", "string": "", "integer": 1, "number": 0.5}
IN_QUERIES = {"patient_id": BY_NAME["patient_id"], "dry_run": "true"}
FILES = {"right": "@right.jpg", "left": "@left.jpg"}
DEEPEST = 3


@router.get("/api/docs")
def reference_page(request: Request) -> Response:
    schema = request.app.openapi()
    examples = {
        (path, method): _examples(path, method, operation, schema["components"]["schemas"])
        for path, methods in schema["paths"].items()
        for method, operation in methods.items()
    }
    return render(request, "api.html", schema=schema, examples=examples)


def refuse_unknown_parameters(request: Request) -> None:
    """Refuse a misspelt or repeated parameter, which would otherwise widen a list or turn a dry run into the act."""
    if not request.query_params:
        return
    operation = request.app.openapi()["paths"].get(request.scope["route"].path, {}).get(request.method.lower())
    if operation is None:
        return
    known = {each["name"]: each["schema"] for each in operation.get("parameters", ()) if each["in"] == "query"}
    for name in request.query_params:
        if name not in known:
            raise HTTPException(422, f"{name[:60]}: no such parameter. This takes {', '.join(known) or 'none'}.")
        if len(request.query_params.getlist(name)) > 1 and known[name].get("type") != "array":
            raise HTTPException(422, f"{name}: it is given more than once.")


def example_of(schema: Schema, types: dict[str, Schema], name: str = "", depth: int = 0) -> Any:
    """Make up a value that fits a schema. An object gets its required fields, and any that `BY_NAME` has."""
    if "$ref" in schema:
        return example_of(types[schema["$ref"].rpartition("/")[2]], types, name, depth)
    if "anyOf" in schema:
        is_null = {"type": "null"} in schema["anyOf"] and name not in BY_NAME
        return None if is_null else example_of(schema["anyOf"][0], types, name, depth)
    if schema.get("type") == "object":
        fields = schema.get("properties", {})
        shown = (field for field in fields if field in schema.get("required", ()) or field in BY_NAME)
        return {field: example_of(fields[field], types, field, depth + 1) for field in shown}
    if schema.get("type") == "array":
        return [example_of(schema["items"], types, depth=depth + 1)] if depth < DEEPEST and "items" in schema else []
    if "enum" in schema:
        return BY_NAME[name] if BY_NAME.get(name) in schema["enum"] else schema["enum"][0]
    return BY_NAME.get(name) or BY_TYPE.get(schema.get("format") or schema.get("type", ""), False)


def _examples(path: str, method: str, operation: Schema, types: dict[str, Schema]) -> tuple[str, str]:
    """Give a curl command for an operation and, if it answers in JSON, an answer."""
    parameters = operation.get("parameters", ())
    named = {each["name"]: example_of(each["schema"], types) for each in parameters if each["in"] == "path"}
    query = next(
        (f"?{each['name']}={IN_QUERIES[each['name']]}" for each in parameters if each["name"] in IN_QUERIES), ""
    )
    verb = "" if method == "get" else f" -X {method.upper()}"
    lines = [f'curl{verb} -H "Authorization: Bearer $TOKEN" "$SERVER{path.format(**named)}{query}"']
    bodies = operation.get("requestBody", {}).get("content", {})
    if form := bodies.get("multipart/form-data"):
        fields = example_of(form["schema"], types) | FILES
        lines.append(" ".join(f"-F '{name}={value}'" for name, value in fields.items()))
    if body := bodies.get("application/json"):
        lines.append(f"--json '{json.dumps(example_of(body['schema'], types))}'")
    answer = operation["responses"].get("200", {}).get("content", {}).get("application/json")
    return " \\\n  ".join(lines), json.dumps(example_of(answer["schema"], types), indent=2) if answer else ""
