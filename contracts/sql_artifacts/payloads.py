from ..payloads import Payload

SQL_PAYLOADS: dict[str, type[Payload]] = {}
