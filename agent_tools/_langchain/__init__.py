"""What the LangChain and deepagents adapters share."""
