"""The model card, card.md: a version's description, data, scores and limitations."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence

from sortline.schemas.manifest import Manifest, Scores
from sortline_training.metrics.result import EvaluationResult
from sortline_training.recipe import TrainingResult


def build_card_files(
    manifest: Manifest, training_result: TrainingResult, evaluations: Mapping[str, EvaluationResult]
) -> dict[str, bytes]:
    """Return card.md and its plots by file name. `evaluations` is keyed by dataset name."""
    settings = [f"{name}={value}" for name, value in manifest.settings.items() if value is not None]
    sections = [f"# {manifest.name}"]
    if manifest.trained_on == "simulated":
        sections.append(
            "**Trained and measured on simulated data. It says nothing about a real instrument.**"
        )
    sections += [
        training_result.description,
        _escape_markdown(
            f"Recipe {manifest.recipe}, with {', '.join([*settings, f'seed={manifest.seed}'])}."
        ),
    ]
    if manifest.data:
        rows = ([source.name, source.samples, source.origin] for source in manifest.data)
        sections += ["## Data", _format_table(["Set", "Trained on", "Origin and licence"], rows)]

    files = {}
    sections += [
        "## Scores",
        "Measured through the serving code, on data that it did not train on."
        if evaluations
        else "It was not measured.",
    ]
    for number, (name, evaluation) in enumerate(evaluations.items(), 1):
        sections += [f"### {_escape_markdown(name)}", *_format_score_sections(evaluation.scores)]
        if evaluation.plot:
            files[f"plot-{number}.png"] = _render_plot(evaluation)
            sections.append(f"![{_escape_markdown(name)}](plot-{number}.png)")
    sections += ["## Limits", "\n".join(f"- {limit}" for limit in training_result.limitations)]
    return files | {"card.md": ("\n\n".join(sections) + "\n").encode()}


def format_scores(scores: Scores) -> str:
    """Return the main metric, the sample count and the baseline as one line."""
    main_metric = f"{scores.metric} {scores.value:.3g}"
    return f"{main_metric} on {scores.samples} samples (guessing: {scores.guess:.3g})"


def _format_score_sections(scores: Scores) -> list[str]:
    precision_note = (
        "" if scores.precision == "fp32" else f", with the {scores.precision.upper()} graph"
    )
    sections = [f"{format_scores(scores)}{precision_note}."]
    if scores.more:
        sections.append(_format_table(["Measure", "Value"], scores.more.items()))
    if len(scores.per_class) > 1:
        columns = list(next(iter(scores.per_class.values())))
        sections.append(
            _format_table(
                ["Class", *columns],
                ([name, *row.values()] for name, row in scores.per_class.items()),
            )
        )
    return sections


def _format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def format_cell(value: object) -> str:
        return f"{round(value, 3):g}" if isinstance(value, float) else _escape_markdown(str(value))

    return "\n".join(
        f"| {' | '.join(map(format_cell, row))} |" for row in (header, ["---"] * len(header), *rows)
    )


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\|<>\[\]*`])", r"\\\1", " ".join(text.split()))


def _render_plot(evaluation: EvaluationResult) -> bytes:
    from matplotlib.figure import Figure

    figure, file = Figure((4.5, 3.8), layout="constrained"), io.BytesIO()
    assert evaluation.plot
    evaluation.plot(figure.subplots())
    figure.savefig(file, dpi=80, metadata={"Software": None})
    return file.getvalue()
