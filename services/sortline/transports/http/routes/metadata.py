"""The routes that describe the server's models, cities and items."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from sortline.core.errors import SortlineError
from sortline.dataplane.parameters import NoParameters
from sortline.dataplane.service import DataPlane
from sortline.schemas.inference import ModelStatus
from sortline.schemas.responses import CityList, NamedCity
from sortline.schemas.sorting import ListedItem
from sortline.transports.http.routing import NO_QUERY, UNAMBIGUOUS_QUERY, allow_any_key


class ModelList(BaseModel):
    """The models of a server."""

    models: list[ModelStatus]
    unavailable: list[str] = Field(description="Models whose service or store cannot be reached.")


class ItemParameters(NoParameters):
    """The query of an item search."""

    q: str = Field(
        "", max_length=200, description="A Chinese or English name. Without it, every item."
    )
    city: str | None = Field(None, description="The city whose rules apply.")


class ItemList(BaseModel):
    """The result of an item search."""

    city: str
    items: list[ListedItem] = Field(description="The matches for `q`. Empty if it is unknown.")
    suggestions: list[ListedItem] = Field(
        description="Other catalogue items with a name that contains `q`, for autocompletion. "
        "Their bins do not apply to `q`."
    )


def create_metadata_router(data_plane: DataPlane) -> APIRouter:
    """Return the routes /v1/models, /v1/cities and /v1/items."""
    router = APIRouter(prefix="/v1", tags=["Reference"])
    models = data_plane.models

    @router.get("/models", dependencies=[NO_QUERY])
    @allow_any_key
    async def list_models() -> ModelList:
        """List each model's versions, labels, measured scores, training data and device."""
        model_list = ModelList(models=[], unavailable=[])
        for name in models.names:
            try:
                model_list.models.append(await models.get_status(name))
            except SortlineError:
                model_list.unavailable.append(name)
        return model_list

    @router.get("/models/{name}", dependencies=[NO_QUERY])
    @allow_any_key
    async def get_model_status(name: str) -> ModelStatus:
        """Return one entry of `/v1/models`."""
        return await models.get_status(name)

    @router.get("/cities", dependencies=[NO_QUERY])
    @allow_any_key
    async def list_cities() -> CityList:
        """List each city's bins, and its exceptions with their sources."""
        rule_set = await data_plane.sorter.get_rule_set()
        cities = [
            NamedCity(name=name, rules_version=rule_set.versions[name], **dict(city))
            for name, city in rule_set.cities.items()
        ]
        return CityList(default=rule_set.default_city, cities=cities)

    @router.get("/items", dependencies=[UNAMBIGUOUS_QUERY])
    @allow_any_key
    async def find_items(parameters: Annotated[ItemParameters, Query()]) -> ItemList:
        """Find items by Chinese or English name, best match first."""
        rule_set = await data_plane.sorter.get_rule_set()
        city = rule_set.resolve_city_name(parameters.city)
        return ItemList(
            city=city,
            items=rule_set.find_items(parameters.q, city),
            suggestions=rule_set.suggest_items(parameters.q, city),
        )

    return router
