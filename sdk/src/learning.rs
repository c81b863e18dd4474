//! The types of what Savant learns: experiences, lessons and skills.

pub use savant_learning::LearningError;
pub use savant_learning::experience::{Grouping, PROMOTED_AT, Pattern, Trend, WINDOW_DAYS};
pub use savant_learning::lessons::Lesson;
pub use savant_learning::skills::import::Imported;
pub use savant_learning::skills::{
    Action, Bundle, Entry, Offer, Proposal, Scope, SkillName, Standing, Summary,
};

pub use crate::skills::{Import, SkillReport};
pub use crate::trial::{Extent, Rerun, SkillTrial};
