"""The permissions of an API key."""

from pydantic import BaseModel, Field


class Permissions(BaseModel):
    """What the request's key may do on this server."""

    name: str | None = Field(description="The key's name. Null on a server without keys.")
    scopes: list[str] = Field(description="Of `infer`, `record`, `read`, `review` and `admin`.")
    sites: list[str] | None = Field(
        description="The paths at or below which the key has access. Null means every site."
    )
    own_records_only: bool = Field(description="Whether it reads only the records it created.")
    stores_inspections: bool = Field(description="Whether this server has a database for them.")
