"""The in-context experiment of the IMC supplement, section B: few-shot prompts to a chat model."""
