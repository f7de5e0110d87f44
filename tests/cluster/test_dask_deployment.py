"""The files that deploy Dask keep its scheduler private, and agree with those beside them."""

import pytest
import yaml
from distributed.cli import dask_scheduler, dask_worker

from tests.support.server import ROOT

DEPLOY = ROOT / "deploy"
ROLES = {"scheduler": dask_scheduler.main, "worker": dask_worker.main}


def services(name):
    return yaml.safe_load((DEPLOY / name).read_text())["services"]


def objects(name, kind):
    """Those of one kind that a kustomization's own files hold."""
    folder = DEPLOY / "kubernetes" / name
    resources = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    texts = [(folder / each).read_text() for each in resources if each.endswith(".yaml")]
    return [each for text in texts for each in yaml.safe_load_all(text) if each["kind"] == kind]


def pods(name):
    return [each["spec"]["template"] for each in objects(name, "Deployment")]


def selects(labels, pod):
    return labels.items() <= pod["metadata"]["labels"].items()


def options(command):
    role, *arguments = command
    return ROLES[role].make_context(role, arguments).params


def test_dask_starts_only_on_request():
    assert not [name for name in services("compose.yaml") if "dask" in name]
    for name in ("base", "gpu"):
        assert "dask" not in (DEPLOY / "kubernetes" / name / "kustomization.yaml").read_text()


@pytest.mark.parametrize("name", ["dask-scheduler", "dask-worker"])
def test_in_compose_it_reaches_only_the_balancer_and_is_published_on_loopback(name):
    added = services("compose.dask.yaml")
    service = added[name]
    others = services("compose.yaml") | {"balancer": added["balancer"]}
    networks = set(service["networks"])
    reached = [other for other, each in others.items() if networks & set(each["networks"])]
    assert reached == ["balancer"]
    assert service["environment"] == {"DASK_TENSORD__URL": "http://balancer:8080"}
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    assert (DEPLOY / service["build"]["context"] / service["build"]["dockerfile"]).is_file()


def test_in_compose_the_workers_find_the_scheduler():
    added = services("compose.dask.yaml")
    port = options(added["dask-scheduler"]["command"])["port"]
    assert options(added["dask-worker"]["command"])["scheduler"] == f"tcp://dask-scheduler:{port}"
    assert [each.rsplit(":", 1)[1] for each in added["dask-scheduler"]["ports"]] == [port]


def test_in_kubernetes_the_policy_covers_every_pod_and_names_every_peer():
    (policy,) = (each["spec"] for each in objects("dask", "NetworkPolicy"))
    assert policy["policyTypes"] == ["Ingress", "Egress"]
    covered = policy["podSelector"]["matchLabels"]
    assert [selects(covered, pod) for pod in pods("dask")] == [True, True]
    # A rule with no peers admits everything, as does a peer with no labels.
    rules = [rule["from"] for rule in policy["ingress"]] + [rule["to"] for rule in policy["egress"]]
    assert all(rules)
    assert all(peer["podSelector"]["matchLabels"] for rule in rules for peer in rule)
    (balancer,) = pods("base")
    reached = [peer["podSelector"]["matchLabels"] for r in policy["egress"] for peer in r["to"]]
    assert any(selects(labels, balancer) for labels in reached)


def test_in_kubernetes_the_workers_find_the_scheduler_and_the_balancers():
    (service,) = objects("dask", "Service")
    assert service["spec"]["type"] == "ClusterIP"
    assert [selects(service["spec"]["selector"], pod) for pod in pods("dask")] == [True, False]

    scheduler, worker = (pod["spec"]["containers"][0] for pod in pods("dask"))
    port = options(scheduler["args"])["port"]
    assert [each["port"] for each in service["spec"]["ports"]] == [int(port)]
    assert options(worker["args"])["scheduler"] == f"tcp://{service['metadata']['name']}:{port}"

    ports = {s["metadata"]["name"]: s["spec"]["ports"][0] for s in objects("base", "Service")}
    setting = {"name": "DASK_TENSORD__URL", "value": f"http://tensord:{ports['tensord']['port']}"}
    assert scheduler["env"] == worker["env"] == [setting]
