"""Cards: state that supersedes, dated events, and tagged knowledge."""
