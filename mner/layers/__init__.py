"""The parts that models are made of. They take packed rows and compute in their input's type."""
