from .session import group

app = group("")
