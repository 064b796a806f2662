"""AG-UI 1.0, for CopilotKit and other front ends."""
