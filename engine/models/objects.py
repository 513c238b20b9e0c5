"""A model that is given as an object. It goes through a job as a name, which carries the object with it."""

import sys
import sysconfig
from typing import Any, Self

MAIN = "__main__"
"""The module of a notebook or a script, which no other process can import."""


class ModelObject(str):
    given: Any
    """A model, or a class or function that makes one."""

    def __new__(cls, name: str, given: Any) -> Self:
        self = super().__new__(cls, name)
        self.given = given
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (str(self), self.pickled())

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def pickled(self) -> bytes:
        """With the code of whatever a notebook defined."""
        import cloudpickle

        return cloudpickle.dumps(self.given)

    @property
    def is_factory(self) -> bool:
        return isinstance(self.given, type) or (callable(self.given) and not hasattr(self.given, "fit"))

    @property
    def own_module(self) -> str | None:
        """The top-level module that defines it, if that is the user's file and no installed library."""
        module = getattr(self.given, "__module__", MAIN).partition(".")[0]
        file = getattr(sys.modules.get(module), "__file__", None)
        installed = tuple(map(sysconfig.get_path, ("purelib", "platlib", "stdlib")))
        return module if module != MAIN and file and not file.startswith(installed) else None

    @property
    def recorded(self) -> str:
        """In a manifest. It reads as a user's model, which is not loaded until a job runs it."""
        return str(self) if ":" in self else f"object:{''.join(c if c.isalnum() else '_' for c in self)}"


def _unpickled(name: str, given: bytes) -> ModelObject:
    import cloudpickle

    return ModelObject(name, cloudpickle.loads(given))


def named(model: Any) -> str:
    """A name stays a name, unless only this process can find what it names."""
    if not isinstance(model, str):
        alias = getattr(model, "alias", None)
        name = alias if isinstance(alias, str) else getattr(model, "__name__", type(model).__name__)
        if not (hasattr(model, "fit") or callable(model)):
            raise ValueError("must be a model's name, or an object with a `fit` method")
        return ModelObject(name if name[:1].isalpha() else f"model_{name.strip('<>')}", model)
    module, _, attribute = model.partition(":")
    if module == MAIN and not isinstance(model, ModelObject) and hasattr(sys.modules[MAIN], attribute):
        return ModelObject(model, getattr(sys.modules[MAIN], attribute))
    return model


def told_apart(names: list[str], taken: tuple[str, ...] = ()) -> list[str]:
    """Objects of one class get a number from the second on."""
    distinct: list[str] = []
    for name in names:
        own, number = name, 1
        while isinstance(name, ModelObject) and own in (*distinct, *taken, *(n for n in names if type(n) is str)):
            number += 1
            own = ModelObject(f"{name}_{number}", name.given)
        distinct.append(own)
    return distinct
