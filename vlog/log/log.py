"""An open log. The command line and the server both work through this class."""

from vlog.log.admin import Administering
from vlog.log.appending import Appending
from vlog.log.exporting import Exporting
from vlog.log.listing import Listing
from vlog.log.removing import Removing
from vlog.log.views import Viewing


class Log(Appending, Listing, Viewing, Exporting, Administering, Removing):
    """Each base class is one kind of work. RemoteLog has the same methods for a log behind a server."""
