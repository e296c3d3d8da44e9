from .session import group

app = group("Pull, list and export knowledge atoms.")
