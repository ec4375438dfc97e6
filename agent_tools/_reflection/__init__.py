"""Having a model of the user's choice propose changes to memory."""
