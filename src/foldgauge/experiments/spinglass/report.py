"""Reports convergence and ground-state energies on ±1 tori, and the cuts of Gset files."""

from pathlib import Path

from foldgauge.experiments.reporting import METHOD_COLUMN, join_names, tabulate_records
from foldgauge.pipeline.figures import create_panels, save_figure
from foldgauge.pipeline.page import ColumnFormat, Page
from foldgauge.records import Record
from foldgauge.tables.write import write_table

LIMIT, LIMIT_ERROR = -1.4015, 0.0008  # De Simone et al. 1996
_METHOD_DESCRIPTIONS = {
    "ga": "A genetic algorithm over the spins. Its step is one evaluation.",
    "renormalize": "foldgauge's default search. Its step is a sweep of one replica.",
}
_SCALING_COLUMNS = {
    "L": ColumnFormat("L", "", "The torus's side, in spins."),
    "energy_per_spin": ColumnFormat(
        "Energy per spin",
        ".4f",
        "In units of the coupling, as a mean over the tori; lower is better.",
    ),
    "standard_error": ColumnFormat("Standard error", ".4f", "Of that mean."),
    "share_exact": ColumnFormat(
        "Exact",
        ".0%",
        "How often the search matched the exact method's energy. On larger tori, which that method "
        "can't solve, the energies are upper bounds.",
    ),
}
_GSET_COLUMNS = METHOD_COLUMN | {
    "path": ColumnFormat("File"),
    "spins": ColumnFormat("Spins", ","),
    "best_cut": ColumnFormat("Best known cut", ".10g"),
    "best_energy": ColumnFormat("Lowest energy", ".10g", "Σ w·s(i)·s(j), in the best run."),
    "max_cut": ColumnFormat("Largest cut", ".10g", "(Σ w − energy) / 2; higher is better."),
    "mean_cut": ColumnFormat("Mean cut", ".7g"),
    "success_rate": ColumnFormat("Success rate", ".0%", "Runs that reach the best known cut."),
}


def report(records: list[Record], page: Page, output_directory: Path) -> None:
    """Add this experiment's section to `page`, and write its tables and figures."""
    tori = [record for record in records if record.kind == "spinglass"]
    page.add_heading("Spin glasses")
    if tori:
        page.add_text("Random ±1 couplings on an L×L torus. A step is one pass over the spins.")
    page.add_definitions(_METHOD_DESCRIPTIONS)
    if convergence := [record for record in tori if record.curves]:
        _report_convergence(convergence, page, output_directory)
    if scaling := [record for record in tori if not record.curves]:
        _report_scaling(scaling, page, output_directory)
    if graphs := [record for record in records if record.kind == "gset"]:
        _report_gset(graphs, page, output_directory)


def _report_convergence(records: list[Record], page: Page, output_directory: Path) -> None:
    params = records[0].params
    energies = join_names(
        f"{run.metrics['energy_per_spin']:.4f} for {run.params['method']}" for run in records
    )
    page.conclude(
        f"After {params['steps']:,} steps on {params['runs']} tori of side {params['size']}, "
        f"the mean energy per spin, where lower is better, is {energies}."
    )
    figure, (axis,) = create_panels(size=(6, 3.4))
    for run in records:
        curve = run.curves["best_energy_per_spin"]
        axis.step(curve.steps, curve.values, where="post", label=run.params["method"])
    axis.set(xscale="log", xlabel="steps", ylabel="energy per spin")
    axis.legend()
    path = save_figure(figure, output_directory / "convergence.png")
    page.add_figure(path, f"The best energy so far, averaged over {params['runs']} tori.")


def _report_scaling(records: list[Record], page: Page, output_directory: Path) -> None:
    table = tabulate_records(records, "size").rename(columns={"size": "L"}).sort_values("L")
    write_table(table, output_directory / "scaling.csv", digits=5)
    params, largest = records[0].params, table.iloc[-1]
    page.conclude(
        f"At side {largest['L']:.0f} the lowest states found have {largest['energy_per_spin']:.4f} "
        f"± {largest['standard_error']:.4f} per spin. De Simone et al. (1996) give {LIMIT} ± "
        f"{LIMIT_ERROR} for the infinite lattice."
    )
    figure, (axis,) = create_panels(size=(6, 3.4))
    label = f"De Simone et al.: {LIMIT} ± {LIMIT_ERROR}"
    axis.axhspan(LIMIT - LIMIT_ERROR, LIMIT + LIMIT_ERROR, color="0.75", label=label)
    axis.errorbar(
        "L", "energy_per_spin", "standard_error", data=table, fmt="o", ms=4, label="renormalize"
    )
    axis.set(xlabel="side L", ylabel="ground-state energy per spin")
    axis.legend()
    path = save_figure(figure, output_directory / "scaling.png")
    page.add_figure(path, f"Mean and standard error over {params['instances']} tori of each side.")
    page.add_text(f"Each torus gets {params['steps']:,} steps of renormalize.")
    page.add_table(table, _SCALING_COLUMNS)


def _report_gset(records: list[Record], page: Page, output_directory: Path) -> None:
    params = records[0].params
    table = tabulate_records(records, "path", "spins", "method", "best_cut")
    write_table(table, output_directory / "gset.csv", digits=12)
    page.add_subheading("Gset files")
    page.add_text(f"{params['runs']} runs of {params['steps']:,} steps for each file and method.")
    page.add_table(table.dropna(axis=1, how="all"), _GSET_COLUMNS)
    max_cuts = table.groupby("path", sort=False)["max_cut"].max()
    cuts = join_names(f"{cut:.10g} for {path}" for path, cut in max_cuts.items())
    page.conclude(f"The largest cut found is {cuts}.")
