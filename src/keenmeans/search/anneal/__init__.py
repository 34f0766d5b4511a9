"""The search for rows that spread in many dimensions: noisy mini-batches that cool down."""
