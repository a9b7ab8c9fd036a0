"""The report that an auditor hands over, in each of its formats."""

from __future__ import annotations

from markupsafe import Markup

from graphlens.reports.client.changes import manifest_comment
from graphlens.reports.client.content import LABELS, ClientReport
from graphlens.reports.client.markdown import client_markdown
from graphlens.reports.serial import to_json


def render_client_report(report: ClientReport, format: str) -> str:
    if format == "markdown":
        return client_markdown(report)
    if format == "json":
        return to_json(report.as_json())
    from graphlens.reports.html import render
    from graphlens.reports.plot import line_plot
    from graphlens.reports.report import ROLE_MARKS

    plots = {each.number: Markup(line_plot(each.plot)) for each in report.told if each.plot}
    manifest = Markup(manifest_comment(report.entries))
    return render("client/page.html", report=report, plots=plots, marks=ROLE_MARKS, labels=LABELS, manifest=manifest)
