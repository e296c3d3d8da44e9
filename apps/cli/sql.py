from . import sql_files
from .session import group

app = group("The SQL domain: features, detection, ranking, measuring and artifacts.")
app.registered_commands += sql_files.app.registered_commands
