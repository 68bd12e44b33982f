"""What every client is asked."""

from pydantic import BaseModel


class Person(BaseModel):
    name: str
    age: int


def user(text):
    return {"role": "user", "content": text}


TEXT, MARIA = "Maria is 34 years old.", Person(name="Maria", age=34)
MESSAGES = [user(TEXT)]
QUESTION, AGAIN = f"{TEXT} How old is Maria?", "Say again how old Maria is."
TRIP = "Find the city where Maria lives. Then get the temperature in that city."


class Trip:
    """Two tools, of which the second needs the first one's result."""

    def __init__(self):
        self.called = []

        def find_city(person: str) -> str:
            """Finds the city where a person lives."""
            self.called.append(person)
            return "Oslo"

        def get_temperature(city: str) -> str:
            """Gets the temperature in a city."""
            self.called.append(city)
            return "17 degrees"

        self.tools = [find_city, get_temperature]

    def check(self, answer):
        assert self.called == ["Maria", "Oslo"]
        assert "17" in answer
