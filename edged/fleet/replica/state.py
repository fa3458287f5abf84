"""What a replica has learnt from its head and must not forget. It is kept as a mark in the replica's gallery."""

from typing import Self

from edged.api.fleet import MARK
from edged.fleet.protocol.charter import Charter
from edged.fleet.protocol.documents import Document
from edged.fleet.protocol.messages import Terms
from edged.fleet.protocol.ticket import Ticket
from edged.gallery.change import Change
from edged.gallery.gallery import Gallery


class ReplicaState(Document):
    root: bytes
    charter: Charter
    user: str | None = None
    """The user of the ticket that `terms` were given to."""
    terms: Terms | None = None

    @classmethod
    def saved(cls, gallery: Gallery, ticket: Ticket) -> Self | None:
        """None unless the gallery is that of a replica in the ticket's fleet."""
        try:
            state = cls.unpacked(gallery.mark(MARK) or b"")
        except ValueError:
            return None
        return state if state.root == ticket.root else None

    @classmethod
    def for_ticket(cls, gallery: Gallery, ticket: Ticket) -> Self:
        """The saved state, as far as the ticket does not overrule it."""
        state = cls.saved(gallery, ticket) or cls(root=ticket.root, charter=ticket.charter)
        if ticket.charter.supersedes(state.charter, state.root):
            state = state.but(charter=ticket.charter)
        return state if state.user == ticket.user else state.but(user=ticket.user, terms=None)

    def save(self, gallery: Gallery) -> None:
        """Writes the state if it has changed. Raises StorageError."""
        with gallery.transaction() as transaction:
            if gallery.mark(MARK) != self.packed():
                transaction.commit(Change(marks={MARK: self.packed()}))
