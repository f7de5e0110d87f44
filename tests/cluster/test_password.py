"""No part of the password is ever shown, however the URL is mistyped."""

import pytest

from tests.cluster.support import ask, new_session, refusal_to_start
from tests.support.server import Server

HEAD, TAIL = "hunter", "swordfish"


def assert_hidden(text):
    assert text
    assert HEAD not in text
    assert TAIL not in text


@pytest.fixture
def dead_end(refusing_port):
    return f"127.0.0.1:{refusing_port}"


def test_a_wrong_password(postgres):
    said = refusal_to_start("--store", postgres.url.replace(postgres.password, HEAD))
    assert "password authentication failed" in said
    assert_hidden(said)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://u:{head}@{address}/db",
        "postgres://u@{address}/db?password={head}",
        "postgresql://u:{head}@{tail}@{address}/db",
        "postgresql://u:{head}/{tail}@{address}/db",
        "postgresql://u:1/{tail}@{address}/db",
        "postgresql://u:x@{head}/{tail}@{address}/db",
        "postgresql://u:x@{head}:{tail}@{address}/db",
        "postgresql://u:{head}%zz{tail}@{address}/db",
        "postgresql://u:{head}%00{tail}@{address}/db",
        "postgresql://u:{head}@[::1/db",
        "postgresql://u:{head}@{address}/db?nonsense=1",
        "postgresql://u:{head}@{address}/db?sslmode=nonsense",
        "postgresql://u@{address}/db?password={head}&{tail}",
        "postgresql://u:{head}/db",
        "postgresql://u:1/x?{tail}=1@{address}/db",
        "postgresql:/u:{head}@{address}/db",
        "postgresql//u:{head}@{address}/db",
        "postgresq://u:{head}@{address}/db",
        "host=127.0.0.1 password={head}",
    ],
)
def test_an_unreachable_or_malformed_url(dead_end, form):
    url = form.format(head=HEAD, tail=TAIL, address=dead_end)
    assert_hidden(refusal_to_start("--store", url))


@pytest.mark.parametrize(
    ("query", "blamed"),
    [
        ("nonsense=1", "'nonsense'"),
        ("sslmode=disable&pgbouncer=true", "'pgbouncer'"),
        ("sslmode", "'sslmode'"),
        ("application_name=%zz", "'application_name'"),
        (f"password={HEAD}&{TAIL}=1", "parameter 2 "),
    ],
)
def test_a_bad_parameter_is_not_blamed_on_the_password(dead_end, query, blamed):
    said = refusal_to_start("--store", f"postgresql://u:{HEAD}?@{dead_end}/db?{query}")
    assert blamed in said
    assert "password" not in said
    assert_hidden(said)


@pytest.mark.parametrize("form", ["{}", "--stor={}", "-store={}", "--store {}"])
def test_a_url_in_the_wrong_place(dead_end, form):
    argument = form.format(f"postgresql://u:{HEAD}@{dead_end}/db")
    assert_hidden(refusal_to_start("--store", "memory", argument))


def test_an_escaped_password_works_and_is_in_no_reply(postgres, url, sql):
    sql(f"CREATE ROLE escaped LOGIN SUPERUSER PASSWORD '{HEAD}@/%{TAIL}'")
    url = url.replace(f"tensord:{postgres.password}", f"escaped:{HEAD}%40%2F%25{TAIL}")
    with Server(store=url) as server:
        for route in ("/v1/info", "/readyz", "/metrics", new_session(server).path):
            reply = ask(server, "GET", route)
            assert_hidden(f"{reply.headers}{reply.body}")
        assert_hidden(server.log())
