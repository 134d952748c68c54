"""Types, paging and dates that all the schemas share."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from souveraine.errors import NotFound
from souveraine.store.db.paging import Page

Json = dict[str, Any]
MAX_NAME = 256
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]


def is_blank(text: str) -> bool:
    return all(unicodedata.category(character) in ("Zs", "Zl", "Zp", "Cc", "Cf") for character in text)


def not_blank(name: str) -> str:
    if is_blank(name):
        raise ValueError("a name needs more than spaces")
    return name


GivenName = Annotated[Name, AfterValidator(not_blank)]
"""The name by which people will know a thing."""
Tags = Annotated[list[Name], Field(max_length=256)]
Count = Annotated[int, Field(ge=1, le=1_000_000_000)]
MAX_PAGE = 1000


def _storable(moment: datetime) -> datetime:
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if not 1000 <= moment.year <= 9000:
        raise ValueError("the year must be between 1000 and 9000")
    return moment


Moment = Annotated[datetime, AfterValidator(_storable)]
"""A time with no zone is in UTC."""


class Body(BaseModel):
    """Unknown fields are ignored: clients send several that no SDK defines."""

    model_config = ConfigDict(protected_namespaces=())


_Shape = TypeVar("_Shape", bound=BaseModel)


def each_validated(shape: type[_Shape], items: Iterable[object], *place: str | int) -> Iterator[_Shape]:
    """Checks a long list that has `SkipValidation`, item by item, for a thread to use up.

    Checked as a whole, it would stop the event loop, and its objects would make garbage collections long.
    """
    for position, item in enumerate(items):
        try:
            yield shape.model_validate(item)
        except ValidationError as error:
            placed = [
                InitErrorDetails(
                    type=PydanticCustomError(each["type"], each["msg"]),
                    loc=(*place, position, *each["loc"]),
                    input=None,
                )
                for each in error.errors()
            ]
            raise ValidationError.from_exception_data(shape.__name__, placed) from error


class Paging(Body):
    limit: Annotated[int, Field(ge=1)] | None = None
    after: str | None = None
    before: str | None = None
    order: Literal["asc", "desc"] = "desc"
    offset: Annotated[int, Field(ge=0, le=1_000_000_000)] = 0

    def page(self, default_limit: int = 50) -> Page:
        limit = min(self.limit or default_limit, MAX_PAGE)
        return Page(limit, self.after, self.before, self.order == "desc", self.offset)


class AscendingPaging(Paging):
    """For lists that also take Letta's older `ascending`. Either field may turn the default order round."""

    ascending: bool = False

    def page(self, default_limit: int = 50) -> Page:
        return replace(super().page(default_limit), descending=self.is_descending())

    def is_descending(self) -> bool:
        return self.order == "desc" and not self.ascending


class OrderedPaging(Paging):
    """For short lists that have an order of their own."""

    order: Literal["asc", "desc"] = "asc"

    def of(self, items: Sequence[Json]) -> list[Json]:
        page = self.page(MAX_PAGE)
        items = items[::-1] if page.descending else items
        positions = {item["id"]: position for position, item in enumerate(items)}
        for cursor in filter(None, (page.after, page.before)):
            if cursor not in positions:
                raise NotFound(f"the paging cursor {cursor} names nothing in this list")
        start = positions[page.after] + 1 if page.after else 0
        between = list(items[start + page.offset : positions.get(page.before)])
        return between[-page.limit :] if page.backwards else between[: page.limit]


def date(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()
