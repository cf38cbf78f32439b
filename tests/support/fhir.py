"""A stand-in FHIR server that is as strict as Azure's: it resolves conditional references, but no `urn:uuid:`."""

import json
from contextlib import contextmanager
from urllib.parse import unquote

from tests.support.peers import http_server

FAULT = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "invalid"}]}


def capability_statement(version="4.0.1", interaction="transaction", update_create=True, mode="server"):
    resources = [
        {"type": name, "interaction": [{"code": "update"}], "updateCreate": update_create}
        for name in ("DiagnosticReport", "Observation")
    ]
    rest = {"mode": mode, "interaction": [{"code": interaction}], "resource": resources}
    return json.dumps({"resourceType": "CapabilityStatement", "fhirVersion": version, "rest": [rest]}).encode()


@contextmanager
def fhir_server(*patients):
    """Knows `patients` by ID, and keeps `resources` by URL. It first answers a transaction with each of `faults`."""

    def matches(search):
        return server.patients.count(unquote(search).rpartition("|")[2].partition("&")[0])

    def transact(entries):
        search = entries[0]["resource"]["subject"].get("reference")
        if server.faults or (search and matches(search) != 1):
            return server.faults.pop(0) if server.faults else 400, FAULT
        server.resources |= {each["request"]["url"]: each["resource"] for each in entries}
        return 200, {"resourceType": "Bundle", "type": "transaction-response"}

    def answer(request):
        if request.command == "POST":
            status, body = transact(json.loads(request.body)["entry"])
        elif server.searchable:
            status, body = 200, {"resourceType": "Bundle", "total": matches(request.path)}
        else:
            status, body = 403, FAULT
        return status, "application/fhir+json", json.dumps(body).encode()

    with http_server(answer) as server:
        server.patients, server.resources, server.faults, server.searchable = list(patients), {}, [], True
        yield server
