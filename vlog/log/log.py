"""An open log. The command line and the server both work through this class."""

from vlog.log.admin.configuration import Administering
from vlog.log.admin.removing import Removing
from vlog.log.read.exporting import Exporting
from vlog.log.read.listing import Listing
from vlog.log.read.views import Viewing
from vlog.log.write.appending import Appending


class Log(Appending, Listing, Viewing, Exporting, Administering, Removing):
    """Each base class is one kind of work. RemoteLog has the same methods for a log behind a server."""
