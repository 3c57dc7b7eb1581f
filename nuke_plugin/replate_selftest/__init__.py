"""What the plug-in assumes about Nuke, as checks for someone who has it."""
