"""Do two accesses overlap: yes (with a witness), no, or unknown."""
