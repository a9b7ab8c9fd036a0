"""The audit's facts about source, worked out from the survey that the chains were found in."""

from __future__ import annotations

from graphlens.audit.code import feeds, layout, lifecycle, orders, scoring, testing
from graphlens.audit.code.collector import Collector, find_collector, state_collector
from graphlens.audit.code.executor import Executor
from graphlens.audit.code.files import file_writes
from graphlens.audit.code.scorer import find_scorer
from graphlens.audit.code.transport import Transport
from graphlens.project.files import Project


def state_code(executor: Executor, project: Project) -> Collector:
    """Gives the collector, whose data and age are then looked for among the records."""
    writes, replies = file_writes(executor), orders.Replies(executor)
    collector, scorer = find_collector(executor, writes), find_scorer(executor)
    transport = Transport(executor, writes)
    state_collector(executor, collector, writes)
    scoring.state_scorer(executor, scorer, writes)
    orders.state_orders(executor, replies)
    lifecycle.state_lifecycle(executor, replies)
    transport.state()
    testing.state_tests(executor, transport, project)
    feeds.state_feeds(executor, collector, scorer)
    layout.state_layout(executor, collector, scorer)
    executor.vouch_for_chain_sites()
    return collector
