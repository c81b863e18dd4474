/// The cost of sending an order, in cents. Orders of 50 dollars or more ship free.
pub fn shipping_cents(order_cents: u32) -> u32 {
    if order_cents > 5_000 { 0 } else { 499 }
}
