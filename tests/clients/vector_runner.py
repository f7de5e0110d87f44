"""Executes the statements of a test vector with the Python client. See vectors/README.md."""

from dataclasses import asdict
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

import tensord


class PythonRunner:
    def open(self, url, session, options, neighbours):
        client, other = (tensord.Client(url, **options) for _ in range(2))
        self._scope = client.existing_session(session)
        self._variables = {
            "client": client,
            "session": self._scope,
            "other": other.existing_session(session),
            **{name: client.existing_session(name) for name in neighbours},
        }

    def execute(self, statement):
        pauses = []
        with patch("tensord._transport.time", SimpleNamespace(sleep=pauses.append)):
            try:
                report = self._call(statement)
            except (tensord.TensordError, tensord.StaleExpressionError, TypeError) as error:
                fields = ("status", "code", "param", "op", "idempotency_key")
                details = {field: getattr(error, field, None) for field in fields}
                report = {"error": {"class": type(error).__name__, "message": str(error)} | details}
        return report | {"pauses": pauses}

    def _call(self, statement):
        call = statement["call"]
        subject = self._decode(statement["on"]) if "on" in statement else self._scope
        args = self._decode(statement.get("args", []))
        named = {name: self._decode(arg) for name, arg in statement.get("named", {}).items()}
        if call == "run":
            report = {"values": [array.tolist() for array in subject.run(*args)]}
            if isinstance(subject, tensord.Program):
                report["stored"] = {name: asdict(each) for name, each in subject.stored.items()}
            return report
        if call == "item":
            return {"values": [subject.item()]}
        if call == "call" and isinstance(subject, tensord.Session):
            return {"values": {k: v.tolist() for k, v in subject.call(*args, **named).items()}}
        if call in ("get_file", "export_file"):
            return {"values": [getattr(subject, call)(*args).decode()]}
        if call in ("put_file", "import_file"):
            stored = getattr(subject, call)(*args, **named)
            return {"values": [[*stored.columns], [*stored.skipped_columns], stored.skipped_lines]}
        if call == "program":
            self._scope = subject.program(**named)
        elif call == "put" and isinstance(subject, tensord.Program):
            subject[args[0]] = args[1]
        else:
            self._variables[statement.get("let")] = getattr(subject, call)(*args, **named)
        return {}

    def _decode(self, arg):
        if isinstance(arg, list):
            return list(map(self._decode, arg))
        if isinstance(arg, dict) and "file" in arg:
            return arg["file"].encode()
        if isinstance(arg, dict) and "data" in arg:
            return np.array(arg["data"], arg["dtype"]).reshape(arg["shape"])
        if isinstance(arg, dict):
            return {name: self._decode(each) for name, each in arg.items()}
        if isinstance(arg, str) and arg.startswith("@"):
            session, _, name = arg[1:].rpartition(":")
            return (self._variables[session] if session else self._scope)[name]
        if isinstance(arg, str) and arg.startswith("$"):
            name, _, label = arg[1:].partition(".")
            value = self._variables[name]
            if isinstance(value, tensord.CallResults):
                return value[label]
            return getattr(value, label) if label else value
        return arg
