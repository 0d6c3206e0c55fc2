"""An open log. The command line and the server both work through this class."""

from vlog.log.admin import Administering
from vlog.log.appending import Appending
from vlog.log.listing import Listing
from vlog.log.proving import Proving


class Log(Appending, Listing, Proving, Administering):
    """Each base class is one kind of work. RemoteLog has the same methods for a log behind a server."""
