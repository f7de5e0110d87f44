"""The S3 client against a real server, and against a proxy that makes it fail."""

import re
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.blobs.driver import Driver
from tests.support.s3 import Answer, S3Proxy, signature

pytestmark = pytest.mark.xdist_group("s3")  # so that one server is enough

DIGITS = b"0123456789"
NOON = {"Date": "Fri, 24 May 2013 12:00:00 GMT"}
WHOLE, TRUNCATED = "<IsTruncated>false</IsTruncated>", "<IsTruncated>true</IsTruncated>"


@pytest.fixture
def direct(s3, bucket):
    with Driver(f"s3://{bucket}/p", s3.env()) as driver:
        yield driver


@pytest.fixture
def proxied(proxy, bucket):
    with Driver(f"s3://{bucket}/p", proxy.env) as driver:
        yield driver


def keys_of(visits):
    return [key for key, _ in visits]


def page(*elements, headers=NOON):
    xml = f"<ListBucketResult>{''.join(elements)}</ListBucketResult>"
    return Answer(200, headers, xml.encode())


def entry(key, time="2013-05-24T11:00:00.000Z"):
    return f"<Contents><Key>{key}</Key><LastModified>{time}</LastModified></Contents>"


def test_round_trips(s3, bucket, direct, rng):
    sizes = [0, 1, 16_385, (5 << 20) + 3, *range(100, 120)]
    objects = {f"k{size}": rng.bytes(size) for size in sizes}
    assert direct.put(objects).status == "ok"
    assert {key: s3.get(bucket, f"p/{key}") for key in objects} == objects
    assert direct.get({key: (0, len(data)) for key, data in objects.items()}) == objects

    direct.must(f"delete absent {' '.join(list(objects)[1:])}")
    assert s3.list(bucket) == {"p/k0": 0}
    assert direct.get({"k0": (0, 5), "k1": (0, 5)}) == {"k0": b"", "k1": None}
    assert direct.log() == ""


@pytest.mark.parametrize("ignores_range", [False, True])
def test_ranges(s3, bucket, proxy, proxied, rng, ignores_range):
    data = rng.bytes(100_000)
    s3.put(bucket, "p/k", data)
    proxy.fault = Answer(200, {}, data) if ignores_range else None
    ranges = [(0, 10), (3, 0), (70_001, 20_000), (99_990, 10), (99_990, 50), (100_000, 1)]
    for offset, size in [*ranges, (0, 200_000), (1 << 40, 8)]:
        assert proxied.get({"k": (offset, size)}) == {"k": data[offset : offset + size]}


@pytest.mark.parametrize(
    ("header", "body"),
    [("bytes 0-3/10", b"0123"), ("bytes 2-3/10", b"23"), ("bytes 2-5/10", b"2"), ("", b"2345")],
)
def test_another_range_than_was_asked_for_is_an_error(proxy, proxied, header, body):
    proxy.fault = Answer(206, {"Content-Range": header}, body)
    assert "another range" in proxied.run("get k:2:4").detail


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("", ""),
        ("/", ""),
        ("/a/b//", "a/b/"),
        ("/a b+c", "a b+c/"),
        ("/é张量", "é张量/"),
        ("/%41&<x>=?#~*'", "%41&<x>=?#~*'/"),
    ],
)
def test_prefixes(s3, bucket, written, meant):
    objects = {"a%+b": DIGITS, "c": b"c", "d": b"d"}
    with Driver(f"s3://{bucket}{written}", s3.env()) as driver:
        assert driver.put(objects).status == "ok"
        assert s3.list(bucket).keys() == {meant + key for key in objects}
        assert driver.get({"c": (0, 1)}) == {"c": b"c"}
        page_size = 2 if meant.count("/") < 2 else 10  # see the note on S3
        assert keys_of(driver.list(page_size)) == list(objects)
        driver.must(f"sweep {page_size}")
    assert s3.list(bucket) == {}


def test_a_listing_has_only_what_is_directly_under_the_prefix(s3, bucket, proxy, proxied):
    assert proxied.list() == []
    keys = [f"k{number}" for number in range(7)] + ["l" * 100, "m n"]
    for key in [*(f"p/{key}" for key in keys), "p/k3x/deeper", "p2/k", "pk"]:
        s3.put(bucket, key, b"x")
    for page_size, pages in [(1, 10), (4, 3), (5000, 1)]:
        proxy.seen.clear()
        visits = proxied.list(page_size)
        assert keys_of(visits) == keys
        assert all(0 <= age < 600 for _, age in visits)
        assert proxy.count() == pages


def test_a_listing_is_read_as_aws_writes_it(proxy, proxied):
    token = "<NextContinuationToken>1/a+b=&amp;</NextContinuationToken>"
    escaped = [entry("p/"), entry("p/a+b%2B"), entry("p/k%00"), "<EncodingType>url</EncodingType>"]
    proxy.script = [
        page(TRUNCATED, token, *escaped),
        page(entry("p/a+b%2B", "2013-05-24T12:00:09Z"), WHOLE),
    ]
    assert proxied.list() == [("a b+", 3600), ("a+b%2B", 0)]
    assert "?continuation-token=1%2Fa%2Bb%3D%26&" in proxy.seen[1].target


def test_a_malformed_listing_is_an_error(proxy, proxied):
    endless = page(TRUNCATED, "<NextContinuationToken>t</NextContinuationToken>")
    for proxy.fault, reason in [
        (Answer(200, NOON, b"<html>Welcome</html>"), "not a listing"),
        (Answer(200, NOON, b""), "not a listing"),
        (page(WHOLE, entry("p/k"), "<"), "not a listing"),
        (page(WHOLE, entry("p/" + "k" * 9000)), "not a listing"),
        (page(WHOLE, "<a>" * 200, "</a>" * 200), "not a listing"),
        (page(WHOLE, " " * (17 << 20)), "too long"),
        (page(WHOLE, entry("p/k"), headers={}), "no Date"),
        (page(WHOLE, entry("p/k", "noon")), "no time"),
        (page(WHOLE, entry("q/k")), "outside the prefix"),
        (page(TRUNCATED, entry("p/k")), "next page"),
        (endless, "next page"),
    ]:
        result = proxied.run("list 10")
        assert (result.status, result.lines) == ("store_unavailable", [])
        assert reason in result.detail


def test_a_visitor_that_fails_ends_the_listing(proxy, proxied):
    proxy.script = [page(WHOLE, entry("p/a"), entry("p/b")), "denied"]
    assert "cannot delete" in proxied.run("sweep 10").detail
    assert proxy.count() == 2


def test_connections_are_few_and_reused(proxy, proxied):
    for _ in range(3):
        assert proxied.put({f"k{number}": DIGITS for number in range(20)}).status == "ok"
    assert proxy.count("PUT") == 60
    assert len({seen.port for seen in proxy.seen}) == 8
    assert not any("expect" in seen.headers for seen in proxy.seen)


def test_the_token_and_the_region_are_signed(s3, proxy):
    env = proxy.env | {"AWS_SESSION_TOKEN": "to/ken+=", "AWS_REGION": "eu-west-2"}
    proxy.fault = "denied"
    with Driver("s3://b/p", env) as driver:
        assert driver.run("get k:0:1").detail.endswith("HTTP 403 AccessDenied")
    (seen,) = proxy.seen
    names, given = re.findall("SignedHeaders=(.*),Signature=(.*)", seen.headers["authorization"])[0]
    signed = {name: seen.headers[name] for name in names.split(";")}
    assert signed["x-amz-security-token"] == "to/ken+="
    assert given == signature(s3.secret, "GET", seen.target, signed, "eu-west-2")


def test_https_trusts_only_the_bundle(s3, bucket, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=s3"
    options += " -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", "req", *options.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with S3Proxy(s3, tls) as proxy:
        with Driver(f"s3://{bucket}", proxy.env) as driver:
            assert "certificate" in driver.run("list 1").detail
        assert proxy.count() == 0
        with Driver(f"s3://{bucket}", proxy.env | {"AWS_CA_BUNDLE": certificate}) as driver:
            assert driver.put({"k": DIGITS * 200_000}).status == "ok"
            assert driver.get({"k": (0, 2_000_000)}) == {"k": DIGITS * 200_000}


def test_opening_sends_nothing(proxy, proxied):
    assert proxied.opened.status == "ok"
    with Driver("s3://b", proxy.env | {"AWS_SECRET_ACCESS_KEY": ""}) as driver:
        assert "AWS_SECRET_ACCESS_KEY is not set" in driver.opened.detail
    assert proxy.count() == 0


def every_call(driver):
    put = driver.put({"k": bytes(8 << 20)})
    return [put, *map(driver.run, ["get k:0:1", "delete k", "list 1"])]


def test_a_wrong_secret(s3, bucket):
    with Driver(f"s3://{bucket}", s3.env() | {"AWS_SECRET_ACCESS_KEY": "hunter2"}) as driver:
        for result in every_call(driver):
            assert result.status == "store_unavailable"
            assert result.detail.endswith("HTTP 403 SignatureDoesNotMatch")
        assert driver.log().count(f"{bucket}, at 127.0.0.1:{s3.port}: HTTP 403 Signature") == 4


def test_a_missing_bucket_is_not_an_absent_object(s3):
    with Driver("s3://missing", s3.env()) as driver:
        put, *others = every_call(driver)
    assert put.status == "store_unavailable"
    assert all(result.detail.endswith("HTTP 404 NoSuchBucket") for result in others)


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("denied", "store_unavailable", "HTTP 403 AccessDenied"),
        ("quota", "disk_full", "HTTP 403 QuotaExceeded"),
        ("full", "disk_full", "HTTP 507 InsufficientStorage"),
        (Answer(404, {}, b"<h1>Not Found</h1>" * 9000), "store_unavailable", "HTTP 404"),
        (Answer(307, {"Location": "/elsewhere"}, b""), "store_unavailable", "HTTP 307"),
        (Answer(400, {}, b"<Error><Code>a\nb</Code></Error>"), "store_unavailable", "HTTP 400"),
    ],
)
def test_a_refusal_is_final(proxy, proxied, fault, status, cause):
    proxy.fault = fault
    for result in every_call(proxied):
        assert (result.status, result.detail.split(": ")[1]) == (status, cause)
    assert proxy.count() == 4


@pytest.mark.parametrize("fault", ["slow-down", "too-many", "internal", "timeout", "drop", "lose"])
def test_a_passing_fault_is_retried(s3, bucket, proxy, proxied, rng, fault):
    data = rng.bytes(1 << 20)
    assert proxied.list() == []  # so that the put fails on a kept connection, and then on a new one
    proxy.script = [fault, *[fault, None] * 4]
    assert proxied.put({"k": data}).status == "ok"
    assert proxied.get({"k": (0, len(data))}) == {"k": data}
    assert keys_of(proxied.list()) == ["k"]
    proxied.must("delete k")
    assert (proxy.count(), s3.list(bucket), proxied.log()) == (10, {}, "")


def test_a_body_that_is_cut_short_is_fetched_again(s3, bucket, proxy, proxied):
    s3.put(bucket, "p/k", DIGITS)
    proxy.script = ["cut", None, "cut"]
    assert proxied.get({"k": (1, 20)}) == {"k": DIGITS[1:]}
    assert keys_of(proxied.list()) == ["k"]
    assert proxy.count() == 4


@pytest.mark.parametrize("fault", ["stall", "slow-down"])
def test_a_job_that_should_stop_does(proxy, proxied, fault):
    proxy.fault = fault
    for stop, status in [("cancel 100", "cancelled"), ("deadline 100", "deadline_exceeded")]:
        result = proxied.run(stop, "get a:0:1 b:0:1")
        assert (result.status, result.seconds < 2.5) == (status, True)
    assert proxied.run("nonblocking", "list 1").status == "would_block"
    proxy.fault = None
    assert proxied.get({"a": (0, 1)}) == {"a": None}
    assert proxied.log() == ""


def test_faults_that_take_seconds(s3, bucket, refusing_port):
    """They run side by side, to save time."""

    def meet(script=(), fault=None, url=None):
        with S3Proxy(s3) as proxy, Driver(f"s3://{bucket}", s3.env(url or proxy.url)) as driver:
            proxy.script, proxy.fault = list(script), fault
            return driver.put({"k": DIGITS}), proxy.count(), driver.log()

    with ThreadPoolExecutor(4) as pool:
        stalled_once = pool.submit(meet, script=["stall"])
        lasting = [
            (pool.submit(meet, fault="stall"), "stopped answering", [2]),
            (pool.submit(meet, fault="slow-down"), "HTTP 503 SlowDown", range(3, 16)),
            (pool.submit(meet, url=f"http://127.0.0.1:{refusing_port}"), "refused", [0]),
        ]
    result, count, log = stalled_once.result()
    assert (result.status, count, log) == ("ok", 2, "")
    for future, cause, counts in lasting:
        result, count, log = future.result()
        assert (result.status, 5 <= result.seconds < 15) == ("store_unavailable", True)
        assert cause in result.detail
        assert cause in log
        assert count in counts


def test_objects_and_the_client_outlast_a_crash_of_the_server(s3, bucket, direct, rng):
    objects = {f"k{number}": rng.bytes(100_000) for number in range(20)}
    assert direct.put(objects).status == "ok"
    s3.restart()
    assert direct.get(dict.fromkeys(objects, (0, 100_000))) == objects
    assert direct.put({"new": DIGITS}).status == "ok"
    assert s3.get(bucket, "p/new") == DIGITS
