from ..messages import Derived


class Routed(Derived):
    kind = "route"
