"""Asking the Prometheus that prometheus.yml sets up on a node."""

import json


def query(watcher, expression):
    answer = watcher.run("promtool query instant -o json http://127.0.0.1:9090 %s", expression)
    return json.loads(answer.stdout) if answer.succeeded else []


def by_node(watcher, expression):
    return {each["metric"]["node"]: float(each["value"][1]) for each in query(watcher, expression)}
