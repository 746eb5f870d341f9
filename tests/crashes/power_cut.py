"""What a power cut would keep, worked out from a server's steps.

It assumes no more than POSIX promises: a file's bytes are safe once the file has been synced, and
a name once its folder has.
"""

from pathlib import PurePosixPath


class Node:
    def __init__(self, is_folder=False, is_dirty=False):
        self.is_folder, self.is_dirty = is_folder, is_dirty
        self.names, self.synced_names = {}, {}


class Disk:
    def __init__(self, steps):
        self.root = Node(is_folder=True)
        for step in steps:
            verb, *paths = step.split(" ")
            getattr(self, f"_{verb}")(*map(PurePosixPath, paths))

    def _find(self, path):
        node = self.root
        for name in path.parts:
            # What the server was not seen to make, a tool of its did.
            node = node.names.setdefault(name, Node(is_dirty=True))
        return node

    def _name(self, path, node):
        self._find(path.parent).names[path.name] = node

    def _create(self, path):
        self._name(path, Node(is_dirty=True))

    def _mkdir(self, path):
        self._name(path, Node(is_folder=True))

    def _write(self, path):
        self._find(path).is_dirty = True

    def _sync(self, path):
        node = self._find(path)
        node.is_dirty, node.synced_names = False, dict(node.names)

    def _rename(self, source, target):
        """What was never seen being made is a socket."""
        self._name(target, self._find(source.parent).names.pop(source.name, Node()))

    def _link(self, target, source=None):
        """A file from outside is the cache's, which was synced when it was made."""
        self._name(target, self._find(source) if source else Node())

    def _unlink(self, path):
        self._find(path.parent).names.pop(path.name, None)

    def unsafe_within(self, path):
        """The file's bytes, or all that the folder holds, as far as a power cut could spoil it."""
        path = PurePosixPath(path)
        node = self._find(path)
        risks = [f"the bytes of {path}"] if node.is_dirty else []
        for name, inner in node.names.items():
            if node.synced_names.get(name) is not inner:
                risks.append(f"the name {path / name}")
            risks += self.unsafe_within(path / name)
        return risks

    def unsafe_on_the_way_to(self, path):
        risks, node = [], self.root
        for name in PurePosixPath(path).parts:
            if node.synced_names.get(name) is not node.names[name]:
                risks.append(f"the name {name} in {path}")
            node = node.names[name]
        return risks

    def unsafe(self, *paths):
        return [
            risk
            for path in paths
            for risk in self.unsafe_on_the_way_to(path) + self.unsafe_within(path)
        ]

    def is_gone_for_good(self, path):
        path = PurePosixPath(path)
        parent = self._find(path.parent)
        return path.name not in parent.names | parent.synced_names
