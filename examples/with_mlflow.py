"""Log a saved model to MLflow as code and data, with no pickle.

python examples/with_mlflow.py MODEL_FOLDER
mlflow models serve --model-uri URI_THAT_IT_PRINTS --env-manager local

It needs `pip install mlflow`. MLflow runs this file again wherever it loads the model.
"""

import sys

import mlflow

import holdfast


class Served(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.model = holdfast.load(context.artifacts["model"])

    def predict(self, context, model_input, params=None):
        return self.model.predict(model_input)


mlflow.models.set_model(Served())

if __name__ == "__main__":
    with mlflow.start_run():
        logged = mlflow.pyfunc.log_model(
            name="holdfast",
            python_model=__file__,
            artifacts={"model": sys.argv[1]},
            pip_requirements=["holdfast"],
        )
    print(logged.model_uri)
