"""An invoice's text to a Pydantic model: python examples/invoice.py"""

from datetime import date
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

from draftcast import Generator

TEXT = """Invoice 2041 from Harbour Paper Ltd, issued 3 March 2026.
10 x notebook at 4.50
2 x ink bottle at 12.00
Total due: 69.00 EUR"""


class Line(BaseModel):
    item: str = Field(max_length=40)
    quantity: int = Field(ge=1)
    unit_price: Decimal


class Invoice(BaseModel):
    seller: str = Field(max_length=60)
    issued: date
    lines: list[Line] = Field(max_length=20)
    total: Decimal
    currency: Literal["EUR", "GBP", "USD"]


def main(generator, **options):
    result = generator.generate(f"Extract this invoice.\n\n{TEXT}", Invoice, **options)
    print(result.value.model_dump_json(indent=2))
    least_sure = min(result.confidence, key=result.confidence.get)
    print(f"Least sure of {least_sure}: {result.confidence[least_sure]:.2f}")
    return result.value


if __name__ == "__main__":
    with Generator() as generator:
        main(generator)
