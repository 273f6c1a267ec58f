import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sortline.artifacts.store import ModelStore
from sortline.engine.session import CPU, Graph, run_graph
from sortline.inference.requests import InferenceRequest
from sortline.inference.tasks.lookup import create_task
from sortline.inputs.tables import build_table_from_objects

ARBITRARY_CELLS = (
    st.floats() | st.integers() | st.booleans() | st.sampled_from([None, "hand", "65", []])
)


@pytest.mark.parametrize("name", ["cotton-moisture", "waste-composition"])
def test_row_prediction_is_independent_of_other_rows(name):
    artifact = ModelStore().open(name, "demo")
    task, session = create_task(artifact.manifest), Graph(artifact.read("model.onnx")).load(CPU)

    def predict_first_row(rows):
        step = task.prepare(InferenceRequest(table=build_table_from_objects(rows)))
        # One row per run, because the last digit of an output depends on the batch size.
        outputs = [run_graph(session, row[None]) for batch in step.inputs for row in batch]
        return step.finish(outputs).to_predictions().predictions[0]

    valid_cells = {
        field.name: st.floats(*field.range)
        if field.kind == "number"
        else st.sampled_from([choice.name for choice in field.choices])
        for field in artifact.manifest.spec.fields
    }

    @settings(derandomize=True, deadline=None)
    @given(
        st.fixed_dictionaries(valid_cells),
        st.dictionaries(st.sampled_from([*valid_cells]), ARBITRARY_CELLS, max_size=1),
    )
    def check_row(row, changes):
        assert predict_first_row([row | changes]) == predict_first_row([row | changes, row])

    check_row()
