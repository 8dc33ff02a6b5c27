rule collect:
    """Gather the suite's metrics and the small records beside them."""
    input:
        commands.last_records(),
        lambda _: marker(f"{commands.results}/metrics.csv"),
    output:
        # Without `update`, Snakemake would delete the old results before there are new ones.
        update(f"{commands.results}/metrics.csv"),
    log:
        f"results/logs/collect/{commands.name}.log",
    localrule: True
    conda:
        REPORT_ENV
    params:
        suite=commands.collection,
        results=lambda _: commands.results,
    message:
        "collect {output}"
    shell:
        COLLECT


rule report:
    """Make the tables, the figures and the page."""
    input:
        rules.collect.output,
        lambda _: marker(f"{commands.reports}/index.html"),
    output:
        page=report(
            update(f"{commands.reports}/index.html"),
            caption="../report/page.rst",
            category="Report",
        ),
        figures=report(
            update(directory(f"{commands.reports}/figures")),
            patterns=["{figure}.png"],
            caption="../report/figure.rst",
            category="Figures",
        ),
        headline=update(f"{commands.reports}/headline.txt"),
    log:
        f"results/logs/report/{commands.name}.log",
    localrule: True
    conda:
        REPORT_ENV
    params:
        results=lambda _: commands.results,
        reports=lambda _: commands.reports,
        key=commands.report_key,
    message:
        "report {output.page}"
    shell:
        f"{REPORT} --key {{params.key}}"


rule partial_report:
    """Report on the cells that have finished, and list the others."""
    input:
        lambda _: marker(""),
    log:
        f"results/logs/partial_report/{commands.name}.log",
    localrule: True
    conda:
        REPORT_ENV
    params:
        suite=commands.collection,
        results=lambda _: commands.results,
        reports=lambda _: commands.reports,
        key=commands.report_key,
    message:
        "report on the cells that have finished"
    shell:
        f"{COLLECT} && {REPORT} --key {{params.key}}"
