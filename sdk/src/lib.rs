//! SavantClient, the one door to Savant.
