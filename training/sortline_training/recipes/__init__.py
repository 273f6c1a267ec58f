"""One module per recipe. Each has `Settings` and `train(run, settings) -> TrainingResult`."""
