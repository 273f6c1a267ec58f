"""`sortline serve` and `sortline gateway`, whose options are the fields of their settings."""

from typing import Any, ClassVar, cast

import typer
from pydantic import SecretStr
from pydantic.fields import FieldInfo
from typer.core import TyperCommand

from sortline.settings import GatewaySettings, ProcessSettings, ServerSettings


class SettingsCommand(TyperCommand):
    """A command with an option for each field of `settings_class` that is not a secret."""

    settings_class: ClassVar[type[ProcessSettings]]

    def __init__(self, name: str | None, **attributes: Any) -> None:
        options = [
            _create_option(field_name, field)
            for field_name, field in self.settings_class.model_fields.items()
            if field.annotation is not SecretStr
        ]
        attributes["params"] = options
        super().__init__(name, **attributes)

    def invoke(self, ctx: Any) -> None:
        """Call the command's function with its settings as the context's `obj`."""
        arguments = {
            name: value
            for name, value in ctx.params.items()
            if ctx.get_parameter_source(name).name == "COMMANDLINE"
        }
        ctx.obj, ctx.params = self.settings_class(**arguments), {}
        super().invoke(ctx)


class ServeCommand(SettingsCommand):
    """`sortline serve`."""

    settings_class = ServerSettings


class GatewayCommand(SettingsCommand):
    """`sortline gateway`."""

    settings_class = GatewaySettings


def add_server_commands(app: typer.Typer) -> None:
    """Add `serve` and `gateway` to `app`. They import lazily, so other commands start faster."""

    @app.command("serve", cls=ServeCommand)
    def start_model_server(context: typer.Context) -> None:
        """Serve the models over HTTP and gRPC."""
        from sortline.model_server.app import run_model_server

        run_model_server(context.obj)

    @app.command("gateway", cls=GatewayCommand)
    def start_gateway(context: typer.Context) -> None:
        """Serve the same API in front of model servers, which receive SORTLINE_BACKEND_KEY."""
        from sortline.gateway.app import run_gateway

        run_gateway(context.obj)


def _create_option(field_name: str, field: FieldInfo) -> Any:
    """Return the option for a settings field. Typer derives options only from functions."""
    option_info = typer.Option(
        ... if field.is_required() else None if field.default == () else field.default,
        f"--{field_name.replace('_', '-')}",
        description=field.description,
        envvar=f"SORTLINE_{field_name.upper()}",
        metavar=cast(dict[str, str], field.json_schema_extra or {}).get("metavar"),
    )

    def declare_option(value: field.annotation = option_info) -> None: ...  # type: ignore[name-defined]

    app = typer.Typer(add_completion=False)
    app.command()(declare_option)
    (option,) = typer.main.get_command(app).params
    option.name = field_name
    return option
