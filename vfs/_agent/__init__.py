"""The workspace as an agent sees it: under rules, with scratch, in one conversation."""
