"""What was said in each conversation, and what it saw of memory."""
