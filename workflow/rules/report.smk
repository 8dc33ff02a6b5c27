rule collect:
    """Gather the suite's metrics and the small records beside them."""
    input:
        flow.last_records(),
    output:
        f"{flow.results}/metrics.csv",
    log:
        f"results/logs/collect/{flow.name}.log",
    localrule: True
    conda:
        REPORT_ENV
    params:
        suite=flow.collection,
        results=lambda _: flow.results,
    message:
        "collect {output}"
    shell:
        COLLECT


rule report:
    """Make the tables, the figures and the page."""
    input:
        rules.collect.output,
        flow.report_sources(),
    output:
        page=report(
            f"{flow.reports}/index.html",
            caption="../report/page.rst",
            category="Report",
        ),
        figures=report(
            directory(f"{flow.reports}/figures"),
            patterns=["{figure}.png"],
            caption="../report/figure.rst",
            category="Figures",
        ),
        headline=f"{flow.reports}/headline.txt",
    log:
        f"results/logs/report/{flow.name}.log",
    localrule: True
    conda:
        REPORT_ENV
    params:
        results=lambda _: flow.results,
        reports=lambda _: flow.reports,
    message:
        "report {output.page}"
    shell:
        REPORT


rule partial_report:
    """Report on the cells that have finished, and list the others."""
    log:
        f"results/logs/partial_report/{flow.name}.log",
    localrule: True
    conda:
        REPORT_ENV
    params:
        suite=flow.collection,
        results=lambda _: flow.results,
        reports=lambda _: flow.reports,
    message:
        "report on the cells that have finished"
    shell:
        # The old date makes the next whole run collect again.
        f"{COLLECT} && {REPORT} && touch -t 200001010000 {{params.results:q}}/metrics.csv"
