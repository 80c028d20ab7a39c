"""Operations on tensors that hold no weights."""
