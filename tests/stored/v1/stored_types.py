from datetime import datetime
from decimal import Decimal
from enum import IntEnum
from typing import Annotated

from pydantic import BaseModel, Field


class Priority(IntEnum):
    LOW = 0
    HIGH = 1


class Post(BaseModel):
    grams: Annotated[int, "in grams"] = 0


class Courier(BaseModel):
    grams: int = 0


class Order(BaseModel):
    n: int = Field(description="The order's number")
    priority: Priority = Priority.LOW
    due: datetime | None = None
    price: Annotated[Decimal, Field(ge=0)] | None = None
    delivery: Post | Courier | None = None
