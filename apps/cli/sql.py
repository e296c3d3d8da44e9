"""The `sql` group of commands."""

from . import sql_files, sql_measuring, sql_reading
from .session import group

app = group("The SQL domain: features, detection, ranking, measuring and artifacts.")
for commands in (sql_reading, sql_measuring, sql_files):
    app.registered_commands += commands.app.registered_commands
app.registered_groups += sql_files.app.registered_groups
